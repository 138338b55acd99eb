use proptest::prelude::*;
use serde_json::json;

use super::*;

#[derive(Debug, Default, PartialEq)]
struct Split {
    text: String,
    thinking: String,
    calls: Vec<String>,
}

fn tool() -> ToolDeclaration {
    let parameters = json!({"properties": {"q": {"type": "string"}}});
    ToolDeclaration { name: "find".into(), description: String::new(), parameters }
}

fn written(calls: &[ToolCall]) -> Vec<String> {
    calls.iter().map(|call| format!("{} {}", call.name, call.arguments)).collect()
}

fn split(reply: &str, size: usize) -> Split {
    let (tool, mut split) = (tool(), Split::default());
    let mut sink = |delta: Delta| match delta {
        Delta::Text(more) => split.text.push_str(more),
        Delta::Reasoning(more) => split.thinking.push_str(more),
        Delta::TextWasThinking => split.thinking.push_str(&std::mem::take(&mut split.text)),
        _ => {}
    };
    let tools = [&tool];
    let mut splitter = Splitter::new(&tools);
    for piece in reply.chars().collect::<Vec<_>>().chunks(size) {
        splitter.push(&String::from_iter(piece), &mut sink);
    }
    Split { calls: written(&splitter.finish(&mut sink)), ..split }
}

const CALL: &str = r#"find {"q":"12","n":3}"#;

#[test]
fn a_call_is_read_in_every_familys_form() {
    let forms = [
        r#"<tool_call>{"name": "find", "arguments": ARGS}</tool_call>"#,
        r#"<tool_call>[{"name": "find", "arguments": "{\"q\":\"12\",\"n\":3}"}]"#,
        "<tool_call>```json\n{'name': 'find', 'q': '12', 'n': 3}\n```</tool_call>",
        "<tool_call>\n<function=find>\n<parameter=q>\n12\n</parameter>\n<parameter=n>\n3\n</function>",
        "<function=find><parameter=q>12</parameter><parameter=n>3</parameter></function>\n</tool_call>",
        "<tool_call>find\n<arg_key>q</arg_key>\n<arg_value>12</arg_value><arg_key>n</arg_key><arg_value>3</arg_value></tool_call>",
        r#"<tool_response>[{"name": "find", "arguments": ARGS}]</tool_response>"#,
        "<function=find>ARGS</function>",
        "<function=find ARGS></function>",
        r#"<|python_tag|>{"type": "function", "name": "find", "parameters": ARGS}"#,
        r#"<|python_tag|>find.call(q="12", n=3)<|eom_id|>"#,
        "[TOOL_CALLS]find[CALL_ID]a1b2c3d4e[ARGS]ARGS",
        r#"[TOOL_CALLS] [{"name": "find", "arguments": ARGS}]"#,
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>find\n```json\nARGS\n```<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        "<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>find<｜tool▁sep｜>ARGS<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
        r#"<｜DSML｜tool_calls><｜DSML｜invoke name="find"><｜DSML｜parameter name="q" string="true">12</｜DSML｜parameter><｜DSML｜parameter name="n">3</｜DSML｜parameter></｜DSML｜invoke></｜DSML｜tool_calls>"#,
        r#"<minimax:tool_call><invoke name="find"><parameter name="q">12</parameter><parameter name="n">3</parameter></invoke></minimax:tool_call>"#,
        r#"<|tool_call>call:find{q:<|"|>12<|"|>,n:3}<tool_call|>"#,
        "<|tool_calls_section_begin|><|tool_call_begin|>functions.find:0<|tool_call_argument_begin|>ARGS<|tool_call_end|><|tool_calls_section_end|>",
        "<|start|>assistant<|channel|>commentary to=functions.find <|constrain|>json<|message|>ARGS<|call|>",
        "<|start|>assistant to=functions.find<|channel|>commentary json<|message|>ARGS",
        r#"<|START_ACTION|>[{"tool_call_id": "0", "tool_name": "find", "parameters": ARGS}]<|END_ACTION|>"#,
        "<|tool_call_start|>[find(q='12', n=3)]<|tool_call_end|>",
        r#" {"name": "find", "parameters": ARGS}"#,
        r#"{"tool_calls": [{"type": "function", "function": {"name": "find", "arguments": ARGS}}]}"#,
        r#"[find(q="12", n=3)]"#,
    ];
    for form in forms {
        let reply = form.replace("[ARGS]", "[\0]").replace("ARGS", r#"{"q": "12", "n": 3}"#).replace('\0', "ARGS");
        assert_eq!(split(&reply, 1), Split { calls: vec![CALL.into()], ..Split::default() }, "{reply}");
    }
}

#[test]
fn several_calls_keep_their_order() {
    for reply in [
        r#"<tool_call>[{"name": "find", "arguments": {"q": "a"}}{"name": "find", "arguments": {"q": "b"}}]</tool_call>"#,
        r#"[TOOL_CALLS]find[ARGS]{"q": "a"}[TOOL_CALLS]find[ARGS]{"q": "b"}"#,
        r#"<function=find>{"q": "a"}</function> <function=find>{"q": "b"}</function>"#,
        r#"{"name": "find", "parameters": {"q": "a"}}; {"name": "find", "parameters": {"q": "b"}}"#,
        "[find(q='a'), find(q='b')]",
    ] {
        assert_eq!(split(reply, 2).calls, [r#"find {"q":"a"}"#, r#"find {"q":"b"}"#], "{reply}");
    }
}

#[test]
fn a_broken_call_is_still_a_call_and_never_text() {
    for (reply, name) in [
        (r#"Wait.<tool_call>{"name": "find", "arguments": {"q": oops}}</tool_call>"#, "find"),
        (r#"Wait.[TOOL_CALLS]find[ARGS]{"q": "cut"#, "find"),
        ("Wait.<tool_call>\nfind q=1\n</tool_call>", "find"),
        (r#"Wait.<function=lookup>{"q": "a"}"#, "lookup"),
        ("Wait.<tool_call>{???}</tool_call>", "unnamed"),
    ] {
        let Split { text, calls, .. } = split(reply, 1);
        assert_eq!((text.as_str(), calls[0].split(' ').next()), ("Wait.", Some(name)), "{reply}");
    }
}

#[test]
fn thinking_is_read_in_every_familys_form() {
    for reply in [
        "<think>Hm < 2.</think>\n\nSix.",
        "Hm < 2.</think>\n\nSix.",
        "[THINK]Hm < 2.[/THINK]Six.",
        "<|channel>thoughtHm < 2.<channel|>Six.",
        "◁think▷Hm < 2.◁/think▷Six.",
        "<|channel|>analysis<|message|>Hm < 2.<|end|><|start|>assistant<|channel|>final<|message|>Six.<|return|>",
    ] {
        assert_eq!(split(reply, 1), Split { text: "Six.".into(), thinking: "Hm < 2.".into(), calls: vec![] });
    }
}

#[test]
fn thinking_can_start_any_line() {
    let expected = Split { text: "Sure.\nSix.".into(), thinking: "Hm.".into(), calls: vec![] };
    assert_eq!(split("Sure.\n<think>Hm.</think>\nSix.", 1), expected);
}

#[test]
fn a_call_in_the_thinking_counts_only_if_it_ends_the_reply() {
    let call = r#"<tool_call>{"name": "find"}</tool_call>"#;
    for ending in [format!("{call}\n</think>"), call.into(), "\n{\"name\": \"find\"}</think>".into()] {
        assert_eq!(split(&format!("<think>I must look. {ending}"), 3).calls, ["find {}"], "{ending}");
    }
    for ending in [format!("{call} No, I need not.</think>"), format!("{call}</think>Six.")] {
        assert!(split(&format!("<think>I must look. {ending}"), 3).calls.is_empty(), "{ending}");
    }
}

#[test]
fn what_only_looks_like_markup_stays_text() {
    let call = r#"<tool_call>{"name": "find"}</tool_call>"#;
    for text in [
        &format!("```\n{call}\n```"),
        &format!("Write `{call}`"),
        "A <tool_call> tag, <think>",
        "Mistral writes [TOOL_CALLS] before a call, and Llama <function=name> too.",
        "It ends with </think> and then answers.",
        "Use <think>\nand\n</think>\nlike so.",
        "The <|end|> token",
        "It emits <tool_call> first (before any JSON), or <tool_call> </tool_call> if empty.",
        r#"Hermes wraps calls in <tool_call>{"name": ...}</tool_call> and stops."#,
        "Strip all up to </think>\nand keep the rest.",
        r#"{"tool": "find", "reason": "it is recent"}"#,
        r#"{"name": "Ada", "arguments": {}}"#,
        r#"{"name": "find", "arguments": {}} is how to call it."#,
        "[find](https://a.test) [1, 2]",
        "<",
    ] {
        assert_eq!(split(text, 1), Split { text: text.into(), ..Split::default() });
    }
}

#[test]
fn json_that_is_no_call_is_not_held_back() {
    let (tool, mut shown) = (tool(), String::new());
    Splitter::new(&[&tool]).push(r#"{"name": "Ada", "#, &mut |delta| {
        if let Delta::Text(text) = delta {
            shown.push_str(text);
        }
    });
    assert_eq!(shown, r#"{"name": "Ada", "#);
}

#[test]
fn a_name_loses_its_templates_debris() {
    let tool = tool();
    for written in ["functions.find", "find<|channel|>commentary", "find</arg_value>", "Findjson", " find\n"] {
        assert_eq!(calls::tool_name(written, &[&tool]), "find", "{written}");
    }
    assert_eq!(calls::tool_name("finder<|end|>", &[&tool]), "finder");
    assert_eq!(calls::tool_name("shell.find", &[&tool]), "shell");
}

#[test]
fn only_whole_calls_are_taken_from_a_refused_reply() {
    let tool = tool();
    let taken = |text| written(&calls_in_refused_text(text, &[&tool]));
    assert_eq!(taken(r#"Failed to parse input: <function=find>{"q": "12", "n": 3}"#), [CALL]);
    for text in ["<function=find><parameter=q>half of", r#"<function=find>{"q": }"#, "<function=rm>{}</function>"] {
        assert!(taken(text).is_empty(), "{text}");
    }
}

proptest! {
    #![proptest_config(crate::util::testing::seeded())]
    #[test]
    fn any_split_gives_the_same_reply(
        reply in r#"(<think>|</think>|<function=find>|</function>|<tool_call>|</tool_call>|\[TOOL_CALLS\]|<\|start\|>assistant| to=|<\|end\|>|\{"name":"find"\}|find|\(|\)|\[|\{|"|```|`|<|é|\.| |\n){0,14}"#,
        size in 1..7usize,
    ) {
        prop_assert_eq!(split(&reply, size), split(&reply, 1000));
    }
}
