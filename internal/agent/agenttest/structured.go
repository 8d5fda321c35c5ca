package agenttest

import (
	"strings"

	"github.com/tidwall/gjson"
)

// answerTool is the call by which claude-code takes a structured answer. codex takes the reply's text.
const answerTool = "StructuredOutput"

// structuredAnswer meets the output schema of a request, or is empty if none is due.
func structuredAnswer(request gjson.Result) string {
	if request.Get(`messages.#(role=="assistant")#|@reverse|0.content.#(name=="` + answerTool + `")`).Exists() {
		return ""
	}
	for _, path := range []string{`tools.#(name=="` + answerTool + `").input_schema`, "text.format.schema"} {
		if schema := request.Get(path); schema.Exists() {
			return instanceOf(schema)
		}
	}
	return ""
}

// instanceOf has every property, the first of each enum, and ModelAnswer for any other value.
func instanceOf(schema gjson.Result) string {
	if first := schema.Get("enum.0"); first.Exists() {
		return first.Raw
	}
	if schema.Get("type").Str != "object" {
		return encode(ModelAnswer)
	}
	var members []string
	for name, property := range schema.Get("properties").ForEach {
		members = append(members, name.Raw+":"+instanceOf(property))
	}
	return "{" + strings.Join(members, ",") + "}"
}

func toolInput(tool, command string) string {
	if tool == answerTool {
		return command
	}
	return shellInput(command)
}
