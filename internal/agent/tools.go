package agent

import (
	"regexp"
	"strings"
	"sync"

	"github.com/tidwall/gjson"
)

// classifyTool says what kind of thing a tool call does, and to what.
func classifyTool(name string, input gjson.Result) (Action, string) {
	switch strings.ToLower(strings.ReplaceAll(name, "_", "")) {
	case "bash", "shell", "shellcommand", "execcommand", "runshellcommand", "localshell":
		command := shellCommand(input)
		if verifyCommand().MatchString(cut(command, maxSummaryBytes)) {
			return ActionVerify, command
		}
		return ActionExec, command
	case "read", "view", "readfile", "readmanyfiles", "viewimage", "notebookread", "fetch", "webfetch":
		return ActionRead, toolTarget(input)
	case "edit", "write", "multiedit", "writefile", "replace", "notebookedit", "applypatch", "patch":
		return ActionEdit, toolTarget(input)
	case "grep", "glob", "find", "ls", "list", "listdirectory", "grepsearch", "searchfilecontent",
		"websearch", "googlewebsearch", "codesearch", "sourcegraph":
		return ActionSearch, toolTarget(input)
	}
	return ActionOther, toolTarget(input)
}

var verifyCommand = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(^|[;&|(]\s*)((go|cargo|make|just|npm|pnpm|yarn|bun|mvn|gradle|dotnet)( run)? (test|vet|lint|check|clippy|typecheck)|(npx |python3? -m |uv run )?(pytest|jest|vitest|tsc|eslint|ruff|mypy|golangci-lint|shellcheck))\b`)
})

// shellCommand returns what was run, without the shell that some agents wrap it in.
func shellCommand(input gjson.Result) string {
	command := first(input, "command", "cmd")
	if command.IsArray() {
		words := texts(command)
		if len(words) == 3 && (words[1] == "-lc" || words[1] == "-c") {
			return words[2]
		}
		return strings.Join(words, " ")
	}
	shell, script, wrapped := strings.Cut(command.Str, " -lc ")
	if !wrapped || strings.Contains(shell, " ") {
		return command.Str
	}
	if last := len(script) - 1; last > 0 && script[0] == script[last] && (script[0] == '\'' || script[0] == '"') {
		return script[1:last]
	}
	return script
}

func toolTarget(input gjson.Result) string {
	if _, patch, ok := strings.Cut(first(input, "input", "patchText").Str, " File: "); ok {
		path, _, _ := strings.Cut(patch, "\n")
		return path
	}
	return first(input, "pattern", "query", "file_path", "filePath", "notebook_path", "absolute_path",
		"path", "dir_path", "url", "changes.0.path", "description", "command").Str
}
