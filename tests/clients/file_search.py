"""Files, stores and file search, with the official SDK checking every reply's shape."""

import sys

from openai import OpenAI

client = OpenAI(base_url=f"{sys.argv[1]}/v1", api_key="python", _strict_response_validation=True)
LEAVE = "leave.md", b"# Leave\n\nEvery employee has 28 days of paid holiday."
stores = client.vector_stores

store = stores.create(name="handbook", expires_after={"anchor": "last_active_at", "days": 7})
batch = stores.file_batches.upload_and_poll(store.id, files=[("pay.md", b"Salaries"), ("logo.png", b"\x89PNG")])
assert (batch.file_counts.completed, batch.file_counts.failed) == (1, 1), batch
assert len(list(stores.file_batches.list_files(batch.id, vector_store_id=store.id, limit=1))) == 2
file = stores.files.upload_and_poll(vector_store_id=store.id, file=LEAVE, attributes={"year": 2026})
assert client.files.wait_for_processing(file.id).filename == LEAVE[0]
assert [part.text for part in stores.files.content(file.id, vector_store_id=store.id)] == [LEAVE[1].decode()]

recent = {"type": "gte", "key": "year", "value": 2026}
assert [hit.file_id for hit in stores.search(store.id, query=["holiday", "salaries"], filters=recent)] == [file.id]
tools = [{"type": "file_search", "vector_store_ids": [store.id], "filters": recent, "max_num_results": 2}]
with client.responses.stream(model="m", input="Leave?", tools=tools, include=["file_search_call.results"]) as stream:
    response = stream.get_final_response()
[note] = response.output[-1].content[0].annotations
assert (response.output_text, note.file_id) == ("Every employee has 28 days.", file.id), response

assert all(client.files.delete(each.id).deleted for each in client.files.list(limit=2))
assert stores.update(store.id, name="empty").file_counts.total == 0
assert stores.delete(store.id).deleted and not list(stores.list())
