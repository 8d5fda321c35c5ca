package workflow

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"go.yaml.in/yaml/v3"

	"harness/internal/config/keys"
	"harness/internal/problem"
)

// MaxAttempts bounds repeat.max.
const MaxAttempts = 10_000

const maxIDBytes = 128

// Load reads a document. Its extension picks the parser.
func Load(path string) (*Flow, error) {
	switch extension := strings.ToLower(filepath.Ext(path)); extension {
	case ".yaml", ".yml", ".json":
		return load(path, func(text string) (*Flow, error) { return parse(text, extension == ".json") })
	}
	return nil, problem.Newf(CodeInvalid, "%s: the name must end in .yaml, .yml or .json", path)
}

func parse(text string, isJSON bool) (*Flow, error) {
	read := yamlTree
	if isJSON {
		read = jsonTree
	}
	tree, err := read(text)
	if err == nil {
		err = new(weight).add(tree, 0)
	}
	if err != nil {
		return nil, err
	}
	p := &parser{}
	top := p.object(tree, "the document", "id", "root")
	flow := &Flow{ID: p.name(top["id"], tree, "the document")}
	if root := top["root"]; root == nil {
		p.fail(tree.Line, "the document", "it has no root")
	} else if flow.Root = p.node(root, ""); !flow.Root.IsSection() {
		p.fail(root.Line, flow.Root.Path, "the root must be a section, with nodes")
	} else if len(flow.Root.Gives) > 0 {
		p.fail(root.Line, flow.Root.Path, "the root cannot have gives: nothing comes after it")
	} else if len(flow.Root.Needs) > 0 {
		p.fail(root.Line, flow.Root.Path, "the root cannot have needs: it has no siblings")
	}
	if p.fault != nil {
		return nil, p.fault
	}
	flow.Warnings = p.warnings
	return flow, nil
}

// parser keeps the first fault, and reads on with empty values.
type parser struct {
	fault    *problem.Error
	warnings []string
}

func (p *parser) fail(line int, path, message string) { p.failWith(line, path, message, "") }

func (p *parser) failWith(line int, path, message, hint string) {
	if p.fault == nil {
		p.fault = problem.Newf(CodeInvalid, "line %d: %s: %s", line, path, message).Fix(hint)
	}
}

func (p *parser) warn(line int, path, message string) {
	const most = 20
	if len(p.warnings) < most {
		p.warnings = append(p.warnings, fmt.Sprintf("line %d: %s: %s", line, path, message))
	}
}

// object gives the keys that have a value. Unknown ones are allowed, and only a likely slip is warned of.
func (p *parser) object(n *yaml.Node, path string, known ...string) map[string]*yaml.Node {
	if absent(n) {
		return nil
	}
	var decoded map[string]yaml.Node
	if n.Kind != yaml.MappingNode {
		p.fail(n.Line, path, "expected an object with "+keys.OneOf(known))
	} else if err := n.Decode(&decoded); err != nil {
		p.fail(n.Line, path, strings.TrimSpace(strings.TrimPrefix(err.Error(), "yaml: unmarshal errors:")))
	}
	fields := map[string]*yaml.Node{}
	for _, key := range slices.Sorted(maps.Keys(decoded)) {
		value := resolve(new(decoded[key]))
		if !absent(value) {
			fields[key] = value
		}
		if nearest, ok := keys.Nearest(key, known); ok && nearest != key {
			p.warn(value.Line, path, fmt.Sprintf("the key %q is ignored; did you mean %q?", key, nearest))
		} else if !ok && n.Style == yaml.FlowStyle && absent(value) && value.Value == "" {
			p.failWith(value.Line, path, fmt.Sprintf("%.40q would be lost: between braces, a comma ends a value", key), "put the whole value in quotes")
		}
	}
	return fields
}

// text takes any scalar as it was written, so that `true` and 1.10 need no quotes in a command.
func (p *parser) text(n *yaml.Node, path, key string) string {
	switch {
	case n == nil:
		return ""
	case n.Kind != yaml.ScalarNode:
		p.failWith(n.Line, path, key+" must be text", "put it in quotes")
	case strings.Contains(n.Value, "\x00"):
		p.fail(n.Line, path, key+" holds a NUL character")
	}
	return n.Value
}

func (p *parser) list(n *yaml.Node, path, key string) (list []string) {
	if n == nil {
		return nil
	}
	if n.Kind != yaml.SequenceNode {
		p.failWith(n.Line, path, key+" must be a list", `write it like ["one", "two"]`)
	}
	for _, item := range n.Content {
		list = append(list, p.text(resolve(item), path, "each entry of "+key))
	}
	return list
}

func (p *parser) name(id, owner *yaml.Node, path string) string {
	name := p.text(id, path, "id")
	if strings.TrimSpace(name) == "" {
		p.fail(owner.Line, path, "it needs an id")
	} else if len(name) > maxIDBytes || strings.ContainsFunc(name, unicode.IsControl) {
		p.fail(id.Line, path, fmt.Sprintf("an id is one line of at most %d bytes", maxIDBytes))
	}
	return name
}

func runKeys() []string {
	return []string{"kind", "prompt", "summary", "state", "context", "scope", "command"}
}

func (p *parser) node(n *yaml.Node, parent string) *Node {
	where := "the root"
	if parent != "" {
		where = "a node of " + parent
	}
	fields := p.object(n, where, "id", "needs", "nodes", "repeat", "gives", "run")
	node := &Node{ID: p.name(fields["id"], n, where), line: n.Line}
	if strings.Contains(node.ID, ".") {
		p.failWith(n.Line, where, fmt.Sprintf("the id %q holds a dot", node.ID), "dots join ids into paths; use - or _")
	}
	node.Path = strings.TrimPrefix(parent+"."+node.ID, ".")
	node.Needs = p.list(fields["needs"], node.Path, "needs")
	misplaced := func(why string, names ...string) {
		for _, key := range names {
			if value := fields[key]; value != nil {
				p.warn(value.Line, node.Path, key+" is ignored here: "+why)
			}
		}
	}
	misplaced("it belongs under a step's run", runKeys()...)
	if fields["nodes"] != nil {
		misplaced("a node with nodes is a section", "run")
		p.section(node, fields)
	} else {
		misplaced("it belongs on a section", "repeat", "gives")
		p.step(node, p.object(fields["run"], node.Path, runKeys()...))
	}
	return node
}

func (p *parser) section(node *Node, fields map[string]*yaml.Node) {
	node.Attempts = 1
	if bound := p.object(fields["repeat"], node.Path, "max")["max"]; bound != nil {
		number, err := strconv.ParseFloat(bound.Value, 64)
		if node.Attempts = int(number); err != nil || float64(node.Attempts) != number || number < 1 || number > MaxAttempts {
			p.fail(bound.Line, node.Path, fmt.Sprintf("repeat.max must be a whole number from 1 to %d", MaxAttempts))
		}
	}
	seen := map[string]bool{}
	for _, name := range p.list(fields["gives"], node.Path, "gives") {
		if strings.TrimSpace(name) == "" || strings.ContainsFunc(name, unicode.IsControl) {
			p.fail(fields["gives"].Line, node.Path, "each name in gives is one line, and not blank")
		} else if !seen[name] {
			seen[name], node.Gives = true, append(node.Gives, name)
		}
	}
	nodes := fields["nodes"]
	if nodes.Kind != yaml.SequenceNode || len(nodes.Content) == 0 {
		p.fail(nodes.Line, node.Path, "nodes must be a list of one node or more")
		return
	}
	for _, child := range nodes.Content {
		node.Nodes = append(node.Nodes, p.node(resolve(child), node.Path))
	}
	if p.fault == nil {
		p.layer(node)
	}
}

func (p *parser) step(node *Node, run map[string]*yaml.Node) {
	text := func(key string) string { return p.text(run[key], node.Path, key) }
	node.Kind, node.State = Kind(cmp.Or(text("kind"), string(LLM))), text("state")
	node.Prompt = cmp.Or(strings.TrimSpace(text("prompt")), strings.TrimSpace(text("summary")))
	node.Context, node.Command = p.list(run["context"], node.Path, "context"), p.list(run["command"], node.Path, "command")
	var err error
	if node.Scope, err = ParseScope(p.list(run["scope"], node.Path, "scope")); err != nil {
		fault := problem.From(err)
		p.failWith(run["scope"].Line, node.Path, fault.Message, fault.Hint)
	}
	switch kinds := []Kind{LLM, Command, Operator}; {
	case !slices.Contains(kinds, node.Kind):
		p.failWith(run["kind"].Line, node.Path, fmt.Sprintf("the kind %q is not %s", node.Kind, keys.OneOf(kinds)), keys.Suggest(string(node.Kind), kinds, ""))
	case node.Kind == Operator && strings.TrimSpace(text("prompt")) == "":
		p.fail(node.line, node.Path, "an operator step needs a prompt")
	case node.Kind == Command && (len(node.Command) == 0 || node.Command[0] == ""):
		p.failWith(node.line, node.Path, "a command step needs a command", "write it like command: [make, check]")
	case node.Kind != Command && node.Command != nil:
		p.warn(run["command"].Line, node.Path, "command is ignored without kind: command")
	}
}

// layer sorts a section's nodes by what they need.
func (p *parser) layer(section *Node) {
	byID := map[string]*Node{}
	for _, node := range section.Nodes {
		if byID[node.ID] != nil {
			p.fail(node.line, node.Path, "a sibling has the same id")
		}
		byID[node.ID] = node
	}
	const visiting = -1
	depths := map[*Node]int{}
	var trail []*Node
	var depthOf func(*Node) int
	depthOf = func(node *Node) int {
		if depths[node] == visiting && p.fault == nil {
			cycle := append(ids(trail[slices.Index(trail, node):]), node.ID)
			p.fail(node.line, node.Path, "its needs form a cycle: "+strings.Join(cycle, " → "))
		}
		if depths[node] != 0 || p.fault != nil {
			return depths[node]
		}
		depths[node], trail = visiting, append(trail, node)
		depth := 1
		for _, id := range node.Needs {
			switch needed := byID[id]; {
			case p.fault != nil:
			case needed == nil:
				p.failWith(node.line, node.Path, fmt.Sprintf("it needs %q, which is not a sibling", id), keys.Suggest(id, ids(section.Nodes), "needs names nodes of the same section"))
			case needed == node:
				p.fail(node.line, node.Path, "it needs itself")
			default:
				depth = max(depth, depthOf(needed)+1)
			}
		}
		depths[node], trail = depth, trail[:len(trail)-1]
		return depth
	}
	for _, node := range section.Nodes {
		depth := depthOf(node)
		if p.fault != nil {
			return
		}
		for len(section.Layers) < depth {
			section.Layers = append(section.Layers, nil)
		}
		section.Layers[depth-1] = append(section.Layers[depth-1], node)
	}
}
