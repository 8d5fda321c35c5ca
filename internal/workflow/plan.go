package workflow

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Plan is what runs in what order within a section.
type Plan struct {
	Path     string          `json:"path"`
	Attempts int             `json:"attempts"`
	Layers   [][]string      `json:"layers"`
	Groups   map[string]Plan `json:"groups"`
}

// Plan describes a section.
func (n *Node) Plan() Plan {
	plan := Plan{Path: n.Path, Attempts: n.Attempts, Groups: map[string]Plan{}}
	for _, layer := range n.Layers {
		plan.Layers = append(plan.Layers, ids(layer))
	}
	for _, section := range n.sections() {
		plan.Groups[section.ID] = section.Plan()
	}
	return plan
}

func (n *Node) sections() []*Node {
	sections := slices.DeleteFunc(slices.Clone(n.Nodes), func(child *Node) bool { return !child.IsSection() })
	slices.SortFunc(sections, func(a, b *Node) int { return strings.Compare(a.ID, b.ID) })
	return sections
}

func (n *Node) bound() string {
	if n.Attempts > 1 {
		return fmt.Sprintf(" (repeat: max %d)", n.Attempts)
	}
	return ""
}

// Outline is the plan as text.
func (f *Flow) Outline() string {
	var text strings.Builder
	var write func(section *Node, indent string)
	write = func(section *Node, indent string) {
		fmt.Fprintf(&text, "%s%s%s\n", indent, section.Path, section.bound())
		for i, layer := range section.Layers {
			fmt.Fprintf(&text, "%s  %d. %s\n", indent, i+1, strings.Join(ids(layer), ", "))
		}
		for _, child := range section.sections() {
			write(child, indent+"  ")
		}
	}
	text.WriteString(f.ID + "\n")
	write(f.Root, "  ")
	return text.String()
}

// Mermaid is the plan as a flowchart: a section is a subgraph, and a need is an arrow.
func (f *Flow) Mermaid() string {
	var text strings.Builder
	names := map[string]string{}
	for i, node := range f.Root.all() {
		names[node.Path] = fmt.Sprintf("n%d", i)
	}
	var write func(node *Node, indent string)
	write = func(node *Node, indent string) {
		if !node.IsSection() {
			shape := map[Kind]string{LLM: `("%s")`, Command: `[["%s"]]`, Operator: `{{"%s"}}`}[node.Kind]
			text.WriteString(indent + names[node.Path] + fmt.Sprintf(shape, mermaidLabel(node.ID)) + "\n")
			return
		}
		fmt.Fprintf(&text, "%ssubgraph %s [\"%s%s\"]\n", indent, names[node.Path], mermaidLabel(node.ID), node.bound())
		for _, child := range node.Nodes {
			write(child, indent+"  ")
		}
		for _, child := range node.Nodes {
			for _, need := range child.Needs {
				fmt.Fprintf(&text, "%s  %s --> %s\n", indent, names[node.Path+"."+need], names[child.Path])
			}
		}
		text.WriteString(indent + "end\n")
	}
	text.WriteString("flowchart TD\n")
	write(f.Root, "  ")
	return text.String()
}

// mermaidLabel writes as an entity whatever Mermaid or a browser could take for markup.
func mermaidLabel(id string) string {
	var label strings.Builder
	for _, r := range id {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" -_", r) {
			label.WriteRune(r)
		} else {
			fmt.Fprintf(&label, "#%d;", r)
		}
	}
	return label.String()
}
