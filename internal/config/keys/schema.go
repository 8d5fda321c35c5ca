package keys

import (
	"encoding/json"
	"reflect"
	"strings"

	"harness/internal/config/tomldoc"
)

// Schema is the part of JSON Schema (draft 7) that keys need.
type Schema struct {
	Draft       string             `json:"$schema,omitempty"`
	Ref         string             `json:"$ref,omitempty"`
	Title       string             `json:"title,omitempty"`
	Description string             `json:"description,omitempty"`
	Type        string             `json:"type,omitempty"`
	AnyOf       []*Schema          `json:"anyOf,omitempty"`
	Enum        []string           `json:"enum,omitempty"`
	Pattern     string             `json:"pattern,omitempty"`
	Default     json.RawMessage    `json:"default,omitempty"`
	Minimum     json.Number        `json:"minimum,omitempty"`
	Above       json.Number        `json:"exclusiveMinimum,omitempty"`
	Maximum     json.Number        `json:"maximum,omitempty"`
	Items       *Schema            `json:"items,omitempty"`
	MinItems    int                `json:"minItems,omitempty"`
	UniqueItems bool               `json:"uniqueItems,omitempty"`
	Properties  map[string]*Schema `json:"properties,omitempty"`
	Required    []string           `json:"required,omitempty"`
	Others      *Schema            `json:"additionalProperties,omitempty"`
	Definitions map[string]*Schema `json:"definitions,omitempty"`

	never bool
}

// MarshalJSON writes the schema that nothing fits as false.
func (s *Schema) MarshalJSON() ([]byte, error) {
	if s.never {
		return []byte("false"), nil
	}
	type plain Schema
	return json.Marshal((*plain)(s))
}

// SchemaOf describes a struct type's table.
func SchemaOf(t reflect.Type) *Schema {
	s := &Schema{Type: "object", Properties: map[string]*Schema{}, Others: &Schema{never: true}}
	for _, k := range Of(t) {
		s.Properties[k.Name] = k.schema()
		if k.Is("required") {
			s.Required = append(s.Required, k.Name)
		}
	}
	return s
}

func (k *Key) schema() *Schema {
	s := k.itemSchema()
	switch item := s; k.Type.Kind() {
	case reflect.Map:
		s = &Schema{Type: "object", Others: item}
	case reflect.Slice:
		s = &Schema{Type: "array", Items: item, UniqueItems: k.Is("unique")}
		if k.Is("filled") {
			s.MinItems = 1
		}
		if k.Is("single") {
			s = &Schema{AnyOf: []*Schema{item, s}}
		}
	}
	s.Description, s.Default = k.Doc, json.RawMessage(k.DefaultLiteral())
	return s
}

func (k *Key) itemSchema() *Schema {
	switch k.Form {
	case Table:
		return SchemaOf(k.Item())
	case Text:
		return &Schema{Type: "string", Enum: k.Enum}
	case Bool:
		return &Schema{Type: "boolean"}
	case Duration:
		return &Schema{Type: "string", Pattern: `^(0|([0-9.]+(ns|us|µs|ms|s|m|h|d))+)$`}
	case Percent:
		return &Schema{Type: "string", Pattern: `^[0-9]+%$`}
	case Size:
		return &Schema{AnyOf: []*Schema{{Type: "integer"}, {Type: "string", Pattern: `^[0-9.]+ *([KkMmGgTt]([Ii]?[Bb])?|[Bb])?$`}}}
	}
	s := &Schema{Type: "integer", Minimum: json.Number(k.Min), Maximum: json.Number(k.Max)}
	if k.Form == Number {
		s.Type = "number"
	}
	if k.Is("positive") {
		s.Above = "0"
	}
	return s
}

// DefaultLiteral is the default as TOML and JSON both write it, or "".
func (k *Key) DefaultLiteral() string {
	if k.Default == "" {
		return ""
	}
	words := strings.Fields(k.Default)
	if types, _ := k.Form.written(); types[0] == tomldoc.String {
		for i, word := range words {
			words[i] = tomldoc.Quote(word)
		}
	}
	if k.Type.Kind() == reflect.Slice {
		return "[" + strings.Join(words, ", ") + "]"
	}
	return words[0]
}
