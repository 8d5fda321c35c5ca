package screen

import (
	"regexp"
	"strings"
	"sync"
)

type prompt struct {
	label   string
	pattern *regexp.Regexp
}

func newPrompt(label string, patterns ...string) prompt {
	return prompt{label, regexp.MustCompile(strings.Join(patterns, "|"))}
}

// prompts match one trimmed row in lower case.
var prompts = sync.OnceValue(func() []prompt {
	return []prompt{
		newPrompt("y/n prompt", `\b(y/n|yes/no)\)?\s*[:?]?$`, `\[y/n\]`),
		newPrompt("do you want", `\bdo you want (to|me|this)\b`, `\bwould you like (to|me|us)\b`, `\bshall i\b`),
		newPrompt("proceed confirm", `\b(proceed|continue|confirm)\s*\?$`),
		newPrompt("permission request", `\ballow\b.{0,40}\?$`, `\bpermission (to|required)\b`, `\bapprove (this|the|it)\b`,
			`\bdeny\b.{0,30}\ballow\b`, `^allow tool:`),
		newPrompt("read outside workdir", `\b(read|write|access)\b.{0,20}\boutside (of )?(the )?(working|this) (directory|folder)\b`),
		newPrompt("trust prompt", `\bdo you trust\b`, `\btrust (the )?(files|this folder|authors|this project|project folder)\b`,
			`\buntrusted (folder|directory|workspace)\b`),
		newPrompt("consent prompt", `\b(consent|authorize|grant access)\b`, `\b(connect|connection) (to|request)\b.{0,30}\?$`),
		newPrompt("press enter", `\bpress (enter|return|any key|a key)\b`, `\bhit enter\b`, `^enter (to )?confirm\b`),
		newPrompt("waiting for input", `\bwaiting (for|on)\b.{0,30}\b(input|approval|confirmation|response|you)\b`,
			`\bawaiting (input|approval|confirmation)\b`),
		newPrompt("select prompt", `[❯>]\s*(yes|no|allow|deny|skip|cancel|continue|retry)$`),
	}
})

// Waiting finds the first row of a screen's text that asks the user something, and names the kind
// of question. Both results are empty if none does. The border of a dialog is not part of its rows.
func Waiting(text string) (label, row string) {
	for line := range strings.Lines(text) {
		row = strings.TrimFunc(line, func(r rune) bool { return r <= ' ' || r == '\u00a0' || r >= '─' && r <= '▟' })
		lower := strings.ToLower(row)
		for _, p := range prompts() {
			if p.pattern.MatchString(lower) {
				return p.label, row
			}
		}
	}
	return "", ""
}
