// Package workflow reads a document of sections and steps, and walks it. Every step that does work is
// one on-demand run of the daemon.
package workflow

// Flow is a valid document.
type Flow struct {
	ID       string   `json:"id"`
	Root     *Node    `json:"root"`
	Warnings []string `json:"-"` // of keys that are ignored, and look like slips
}

// Kind says what does a step's work.
type Kind string

// The kinds of step.
const (
	LLM      Kind = "llm"
	Command  Kind = "command"
	Operator Kind = "operator"
)

// Node is a section if it has Nodes, and a step otherwise.
type Node struct {
	ID    string   `json:"id"`
	Path  string   `json:"path"`
	Needs []string `json:"needs,omitempty"`

	Nodes    []*Node   `json:"nodes,omitempty"`
	Attempts int       `json:"attempts,omitempty"`
	Gives    []string  `json:"gives,omitempty"`
	Layers   [][]*Node `json:"-"`

	Kind    Kind     `json:"kind,omitempty"`
	Prompt  string   `json:"prompt,omitempty"`
	State   string   `json:"state,omitempty"`
	Context []string `json:"context,omitempty"`
	Scope   Scope    `json:"scope,omitempty"`
	Command []string `json:"command,omitempty"`

	line int
}

// IsSection reports whether the node holds others.
func (n *Node) IsSection() bool { return len(n.Nodes) > 0 }

// all lists n and everything in it, in document order.
func (n *Node) all() []*Node {
	list := []*Node{n}
	for _, child := range n.Nodes {
		list = append(list, child.all()...)
	}
	return list
}

func (n *Node) steps() (steps []*Node) {
	for _, node := range n.all() {
		if !node.IsSection() {
			steps = append(steps, node)
		}
	}
	return steps
}

// SetAttempts overrides the bound of every section.
func (f *Flow) SetAttempts(attempts int) {
	for _, node := range f.Root.all() {
		if node.IsSection() {
			node.Attempts = attempts
		}
	}
}

func ids(nodes []*Node) []string {
	list := make([]string, len(nodes))
	for i, node := range nodes {
		list[i] = node.ID
	}
	return list
}
