package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// manual is the text of each page, by path.
func manual(t *testing.T) map[string]string {
	paths, _ := filepath.Glob("../../docs/*.md") // the pattern is sound
	pages := map[string]string{}
	for _, path := range append(paths, "../../README.md", "../../CHANGELOG.md") {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		pages[path] = string(text)
	}
	return pages
}

func TestTheManualsCommandsExist(t *testing.T) {
	typed := regexp.MustCompile("(?m)(?:`|^\\$ |\\$\\(|[|&] |^)harness ([-a-z][^`|&#)\n]*)")
	fenced := regexp.MustCompile("(?ms)^```(?:sh|console)\n.*?^```|`[^`\n]+`")
	checked := 0
	for path, text := range manual(t) {
		for _, code := range fenced.FindAllString(text, -1) {
			for _, match := range typed.FindAllStringSubmatch(code, -1) {
				if fault := faultOf(strings.Fields(match[1])); fault != "" {
					t.Errorf("%s: harness %s: %s", path, match[1], fault)
				}
				checked++
			}
		}
	}
	if checked < 100 {
		t.Errorf("found only %d commands", checked)
	}
}

// faultOf names the verb or flag of a command line that does not exist.
func faultOf(words []string) string {
	if words[0] == "launch" || words[0] == "completion" { // main and cobra supply these
		return ""
	}
	command, rest, err := Command().Find(words)
	if err != nil {
		return err.Error()
	}
	if len(rest) > 0 && command.HasSubCommands() && regexp.MustCompile(`^[a-z][-a-z]*$`).MatchString(rest[0]) {
		return "no verb " + rest[0]
	}
	for _, word := range rest {
		name, isFlag := strings.CutPrefix(strings.Trim(word, "[]"), "--")
		if name, _, _ = strings.Cut(name, "="); isFlag && name != "help" && name != "version" && command.Flag(name) == nil {
			return "no flag --" + name
		}
	}
	return ""
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages := manual(t)
	link, heading, dropped := regexp.MustCompile(`\]\(([^):]*?)(?:#([^)]*))?\)`), regexp.MustCompile(`(?m)^#+ (.*)`), regexp.MustCompile(`[^-\w ]`)
	for path, text := range pages {
		for _, match := range link.FindAllStringSubmatch(text, -1) {
			target, anchor := path, match[2]
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(path), match[1])
			}
			named := func(found []string) bool {
				return strings.ReplaceAll(dropped.ReplaceAllString(strings.ToLower(found[1]), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(target); err != nil || anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(pages[target], -1), named) {
				t.Errorf("%s: %s leads nowhere", path, match[0])
			}
		}
	}
}
