// Files, stores and file search, with the official SDK.

import assert from "node:assert/strict";
import OpenAI, { toFile } from "openai";

const client = new OpenAI({ baseURL: `${process.argv[2]}/v1`, apiKey: "javascript" });
const leave = () => toFile(new TextEncoder().encode("Every employee has 28 days of paid holiday."), "congé.md");

const expires_after = { anchor: "created_at", seconds: 3600 };
const file = await client.files.create({ file: await leave(), purpose: "assistants", expires_after });
assert.equal(file.expires_at, file.created_at + 3600);
const store = await client.vectorStores.create({ name: "handbook" });
assert.equal((await client.vectorStores.files.createAndPoll(store.id, { file_id: file.id })).status, "completed");
const batch = await client.vectorStores.fileBatches.uploadAndPoll(store.id, { files: [await leave()] });
assert.equal(batch.file_counts.completed, 1);

const tools = [{ type: "file_search", vector_store_ids: [store.id] }];
const response = await client.responses.create({ model: "m", input: "Leave?", tools });
assert.equal(response.output.at(-1).content[0].annotations[0].filename, "congé.md");
