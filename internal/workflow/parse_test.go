package workflow

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"testing/fstest"

	"harness/internal/api"
	"harness/ledger"
)

func document(nodes string) string { return "{id: f, root: {id: r, nodes: [" + nodes + "]}}" }

func mustParse(t *testing.T, text string) *Flow {
	t.Helper()
	flow, err := parse(text, false)
	if err != nil {
		t.Fatal(err)
	}
	return flow
}

func wantError(t *testing.T, input string, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Errorf("%.80q: got %v, want %q", input, err, want)
	}
}

func TestDocumentsThatAreRefused(t *testing.T) {
	bomb := "a0: &a0 [x, x, x, x]\n"
	for i := 1; i < 30; i++ {
		bomb += fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for text, want := range map[string]string{
		"":                       "empty",
		"id: f":                  "it has no root",
		"{id: ' ', root: {}}":    "the document: it needs an id",
		"{id: f, root: {id: r}}": "root must be a section",
		"id: f\nid: g":           "already defined",
		"id: f\n---\nid: g":      "a second document",
		"a: &a [*a]":             "an alias holds itself",
		bomb:                     "aliases written out",
		strings.Repeat("[", 200) + strings.Repeat("]", 200):    "more than 100 deep",
		"{id: f, root: {id: r, gives: [x], nodes: [{id: a}]}}": "root cannot have gives",
		document(""):                    "r: nodes must be a list",
		document("{id: a}, {id: a}"):    "r.a: a sibling has the same id",
		document("{id: a.b}"):           "holds a dot",
		document("{id: a, needs: [a]}"): "r.a: it needs itself",
		document("{id: a}, {id: s, nodes: [{id: b, needs: [a]}]}"):                `r.s.b: it needs "a", which is not a sibling`,
		document("{id: a, needs: [b]}, {id: b, needs: [c]}, {id: c, needs: [b]}"): "cycle: b → c → b",
		document("{id: a, needs: b}"):                                             "needs must be a list",
		document("{id: s, repeat: {max: 0}, nodes: [{id: a}]}"):                   "repeat.max",
		document("{id: a, run: {prompt: Read it, then fix it}}"):                  "would be lost",
		document("{id: a, run: make}"):                                            "r.a: expected an object",
		document("{id: a, run: {kind: shell}}"):                                   `kind "shell"`,
		document("{id: a, run: {kind: command, command: []}}"):                    "needs a command",
		document("{id: a, run: {kind: operator, summary: x}}"):                    "needs a prompt",
		document("{id: a, run: {scope: [a=partial-only]}}"):                       "partial-only needs",
		document("{id: a, run: {scope: [../a=denied]}}"):                          "leaves the workspace",
		document("{id: a, run: {scope: [/a=denied]}}"):                            "leaves the workspace",
		document("{id: a, run: {scope: [=denied]}}"):                              "is not GLOB",
		document("{id: a, run: {scope: ['*.{a,b}=denied']}}"):                     "has brackets",
	} {
		_, err := parse(text, false)
		wantError(t, text, err, want)
	}
}

func TestYAMLAndJSONMeanTheSame(t *testing.T) {
	fromYAML := mustParse(t, `
shared: &sh {kind: command, command: [true, 1.10]}
id: f
root:
  id: r
  nodes:
    - {id: z, needs: [b], nodes: [{id: 1, run: {summary: "a/😀"}}]}
    - {id: b, run: {<<: *sh}, need: [z]}
    - {id: a, repeat: {max: 2}, nodes: [{id: c, run: *sh}]}
---
`)
	fromJSON, err := parse(`{"id": "f", "root": {"id": "r", "nodes": [
	{"id": "z", "needs": ["b"], "nodes": [{"id": "1", "run": {"prompt": "a\/\ud83d\ude00"}}]},
	{"id": "b", "needs": null, "run": {"kind": "command", "command": ["true", "1.10"]}},
	{"id": "a", "repeat": {"max": 2}, "nodes": [{"id": "c", "run": {"kind": "command", "command": [true, 1.10]}}]}]}}`, true)
	if err != nil {
		t.Fatal(err)
	}
	a, _ := Settings{Flow: fromYAML}.fields()
	b, _ := Settings{Flow: fromJSON}.fields()
	if diff := cmp.Diff(string(a["flow"]), string(b["flow"])); diff != "" {
		t.Error(diff)
	}
	const outline = "f\n  r\n    1. b, a\n    2. z\n    r.a (repeat: max 2)\n      1. c\n    r.z\n      1. 1\n"
	if got := fromYAML.Outline(); got != outline {
		t.Errorf("the outline is\n%s", got)
	}
	if got := fromYAML.Warnings; len(got) != 1 || !strings.Contains(got[0], `did you mean "needs"`) {
		t.Errorf("the warnings are %q", got)
	}
}

func TestTheExampleLoads(t *testing.T) {
	flow, err := Load("../../packaging/examples/improve.yaml")
	if err != nil || len(flow.Warnings) > 0 || flow.Root.Attempts != 5 {
		t.Fatalf("%+v, %v", flow, err)
	}
}

func TestScopesBecomeMounts(t *testing.T) {
	root := t.TempDir()
	if err := os.MkdirAll(root+"/a/b/c", 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(root+"/a/f", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	many := fstest.MapFS{}
	for i := range maxMatches + 1 {
		many[fmt.Sprint("many/n", i, "x")] = &fstest.MapFile{}
	}
	if err := os.CopyFS(root, many); err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(os.Symlink("a", root+"/link"), os.MkdirAll(root+"/old/caf\xe9", 0o700), os.WriteFile(root+"/old/caf\xe9/x.txt", nil, 0o600)); err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct{ outer, inner, want string }{
		{"", "./a/b/**=denied", "{[a] [a/b] [] false}"},
		{"a/**=allowed **=denied", "a/f=denied", "{[a] [a/f] [] true}"},
		{"a/**=denied a/b/**=allowed", "", "{[] [a] [] false}"},
		{"a/**=denied", "a/b/**=allowed", "{[] [a] [] false}"},
		{"a/b/c/**=allowed a/**=denied", "", "{[a/b/c] [a] [] false}"},
		{"new/**=allowed", "", "{[] [] [] false}"},
		{"**/f=denied", "", "{[a] [a/f] [] false}"},
		{"**f=denied", "*/?=denied", "{[a] [a/f] [] false}"},
		{"*=denied", "*.lock=denied gone/*=denied", "{[] [] [] false}"},
		{"**/c/**=denied", "", "{[a a/b] [a/b/c] [] false}"},
		{"*/c/**=denied", "", "{[] [] [] false}"},
		{"a/f=allowed **/f=denied", "", "{[] [] [] false}"},
		{"*/b/**=allowed **=denied", "", "{[a/b] [] [] true}"},
		{"*.md=allowed **=denied", "", "save by renaming"},
		{"link/*=denied", "", "symbolic link"},
		{"many/*=denied", "", "limit of 200"},
		{"many/**=denied **/n*x=denied", "", "{[] [many] [] false}"},
		{"**/*.txt=denied", "", "not UTF-8"},
		{"old/**=denied **/*.txt=denied", "", "{[] [old] [] false}"},
		{"**/b=denied", "", "names a directory"},
		{"new=denied", "", "to exist"},
		{"a=denied", "", "names a directory"},
		{"link/f=denied", "", "symbolic link"},
		{"a/f=allowed **=denied", "", "save by renaming"},
	} {
		outer, _ := ParseScope(strings.Fields(c.outer))
		inner, _ := ParseScope(strings.Fields(c.inner))
		box, err := sandboxFor(root, outer, inner)
		if !strings.HasPrefix(c.want, "{") {
			wantError(t, c.outer, err, c.want)
		} else if got := strings.ReplaceAll(fmt.Sprint(box), root+string(filepath.Separator), ""); got != "&"+c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

const smallCard = `{"source": "invoice", "as_of": "2027-01-15", "models": {"small":
	{"input_usd_per_mtok": 2, "cached_input_usd_per_mtok": 0.25, "output_usd_per_mtok": 8}}}`

func TestPriceCards(t *testing.T) {
	card, err := parseCard(smallCard)
	if err != nil {
		t.Fatal(err)
	}
	m := &meter{card: card}
	m.turn("small", api.TurnUsage{PromptTokens: 1000, CacheReadTokens: 400, CompletionTokens: 200})
	for range 2 { // half a unit each
		m.turn("small", api.TurnUsage{PromptTokens: 2, CacheReadTokens: 2})
	}
	if cost := m.settle(api.Run{Model: "small", Tokens: &ledger.Tokens{Input: 600, CacheRead: 404, Output: 201}}); cost == nil || *cost != 2900+2+8 {
		t.Errorf("the cost is %d", m.micros)
	}
	for model, tokens := range map[string]ledger.Tokens{"large": {Input: 1}, "small": {CacheWrite: 1}} {
		if _, known := card.cost(model, tokens); known {
			t.Errorf("%s has a cost for %+v", model, tokens)
		}
	}
	for edit, want := range map[[2]string]string{
		{"0.25", "0.1234567"}: "line 2: models.small.cached_input_usd_per_mtok must be a number", {"0.25", "-1"}: "must be a number",
		{"0.25", `"1"`}: "must be a number", {"0.25", "null"}: "needs input_usd", {"source", "from"}: "unknown key from",
		{"invoice", " "}: "source must", {"2027-01-15", "15/01/2027"}: "as_of", {"8}", "8,}"}: "line 2: not valid JSON",
	} {
		_, err := parseCard(strings.Replace(smallCard, edit[0], edit[1], 1))
		wantError(t, edit[1], err, want)
	}
}

func TestHookFilesThatAreRefused(t *testing.T) {
	for hook, want := range map[string]string{
		`"on": "before-call", "command": ["x"]`:             "needs a say in the model loop",
		`"on": "start", "command": ["x"]`:                   `not "start"`,
		`"on": "transition", "command": []`:                 "empty",
		`"on": "transition", "command": "x"`:                "hooks.0.command must be a list",
		`"on": "transition", "command": ["x"], "tools": []`: "no tools",
		`"on": "transition", "command": ["x"], "if": 1`:     "unknown key hooks.0.if",
	} {
		_, err := parseHooks(`{"version": 1, "hooks": [{` + hook + `}]}`)
		wantError(t, hook, err, want)
	}
	_, err := parseHooks(`{"version": 2}`)
	wantError(t, "version 2", err, "version")
}

func FuzzDocument(f *testing.F) {
	f.Add(document("&a {id: a, run: {scope: [a/**=denied]}}, {id: s, needs: [a], gives: [v], repeat: {max: 2}, nodes: [*a, {<<: *a, id: b}]}"), false)
	f.Add(`{"id": "f", "root": {"id": "r", "nodes": [{"id": "a", "run": {"kind": "command", "command": ["x"]}}]}}`, true)
	f.Fuzz(func(t *testing.T, text string, isJSON bool) {
		flow, err := parse(text, isJSON)
		if err != nil {
			return
		}
		for _, section := range flow.Root.all() {
			layerOf := map[string]int{}
			for i, layer := range section.Layers {
				for _, node := range layer {
					layerOf[node.ID] = i + 1
				}
			}
			for _, node := range section.Nodes {
				for _, need := range node.Needs {
					if layerOf[need] == 0 || layerOf[need] >= layerOf[node.ID] {
						t.Fatalf("%s is not after %s", node.Path, need)
					}
				}
			}
			if len(layerOf) != len(section.Nodes) {
				t.Fatalf("the layers of %s leave a node out", section.Path)
			}
		}
		if chart := flow.Mermaid(); strings.Count(chart, `"`) != 2*len(flow.Root.all()) {
			t.Fatalf("an id breaks out of its label:\n%s", chart)
		}
	})
}

func FuzzHooksAndPrices(f *testing.F) {
	f.Add(smallCard)
	f.Add(`{"version": 1, "hooks": [{"on": "transition", "command": ["x"]}]}`)
	f.Fuzz(func(t *testing.T, text string) {
		hooks, _ := parseHooks(text)
		for _, hook := range hooks {
			if len(hook.Command) == 0 {
				t.Fatal("a hook has no command")
			}
		}
		if card, err := parseCard(text); err == nil {
			for model := range card.Models {
				if cost, known := card.cost(model, ledger.Tokens{Input: 1e8, Output: 1e8, CacheRead: 1e8}); !known || cost < 0 {
					t.Fatalf("%s costs %d", model, cost)
				}
			}
		}
	})
}

func TestYAMLTooDeepForItsParserIsNotBlamedOnTabs(t *testing.T) {
	_, err := yamlTree(strings.Repeat("[", 20_000))
	wantError(t, "the document", err, "nested more than 100 deep")
}
