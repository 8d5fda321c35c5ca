package workflow

import (
	"encoding/json/jsontext"
	"errors"
	"fmt"
	"io"
	"strings"

	"go.yaml.in/yaml/v3"

	"harness/internal/problem"
)

// The limits of a document. All but the first count an alias as a copy of what it names.
const (
	maxFileBytes = 1 << 20
	maxTextBytes = 8 << 20
	maxValues    = 200_000
	maxDepth     = 100
	maxKeys      = 256
)

func yamlTree(text string) (*yaml.Node, error) {
	var root *yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		var document yaml.Node
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF) && root == nil:
			return nil, errors.New("the document is empty")
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil && strings.Contains(err.Error(), "exceeded max depth"):
			return nil, fmt.Errorf("nested more than %d deep", maxDepth)
		case err != nil:
			return nil, problem.New(CodeInvalid, "not valid YAML: "+strings.TrimPrefix(err.Error(), "yaml: ")).
				Fix("indent with plain spaces, not tabs or no-break spaces, and quote text that holds ': ' or begins with a symbol")
		case absent(document.Content[0]): // as after a last "---"
		case root != nil:
			return nil, fmt.Errorf("line %d: a second document begins; a file holds one flow", document.Line)
		default:
			root = document.Content[0]
		}
	}
}

// jsonTree gives JSON the shape of YAML, which cannot itself read every JSON text.
func jsonTree(text string) (*yaml.Node, error) {
	decoder := jsontext.NewDecoder(strings.NewReader(text))
	top := &yaml.Node{}
	open, line, counted := []*yaml.Node{top}, 1, 0
	for {
		token, err := decoder.ReadToken()
		switch {
		case errors.Is(err, io.EOF) && len(top.Content) == 1:
			return top.Content[0], nil
		case errors.Is(err, io.EOF):
			return nil, errors.New("the file must hold one JSON object")
		case err != nil:
			return nil, jsonFault(text, err)
		}
		offset := int(decoder.InputOffset())
		line, counted = line+strings.Count(text[counted:offset], "\n"), offset
		node, parent := &yaml.Node{Kind: yaml.ScalarNode, Line: line, Value: token.String()}, open[len(open)-1]
		switch token.Kind() {
		case '}', ']':
			open = open[:len(open)-1]
			continue
		case '{':
			node.Kind, open = yaml.MappingNode, append(open, node)
		case '[':
			node.Kind, open = yaml.SequenceNode, append(open, node)
		case '"':
			node.Tag = "!!str"
		}
		parent.Content = append(parent.Content, node)
	}
}

// weight is how much of a tree has been seen, with its aliases written out.
type weight struct{ values, bytes int }

func (w *weight) add(n *yaml.Node, depth int) error {
	w.values, w.bytes = w.values+1, w.bytes+len(n.Value)
	switch {
	case depth > maxDepth:
		return fmt.Errorf("line %d: nested more than %d deep, or an alias holds itself", n.Line, maxDepth)
	case w.values > maxValues || w.bytes > maxTextBytes:
		return fmt.Errorf("line %d: with its aliases written out, the document has more than %d values or %d MiB", n.Line, maxValues, maxTextBytes>>20)
	case n.Kind == yaml.MappingNode && len(n.Content) > 2*maxKeys:
		return fmt.Errorf("line %d: an object has more than %d keys", n.Line, maxKeys)
	case n.Kind == yaml.AliasNode:
		return w.add(n.Alias, depth)
	}
	for _, child := range n.Content {
		if err := w.add(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

func resolve(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		return n.Alias
	}
	return n
}

func absent(n *yaml.Node) bool {
	return n == nil || n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null"
}
