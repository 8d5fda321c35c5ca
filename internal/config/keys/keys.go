// Package keys decodes TOML tables into structs whose tags declare each key once:
//
//	json     the key's name
//	doc      what it means; a field with no doc is not a key
//	default  its value when absent; a list's items are parted by spaces
//	enum     the values allowed, parted by spaces
//	min, max its bounds, written as the value would be
//	form     how a number is written: size, percent or seconds
//	is       rules, parted by commas: see rules.go
//	env/flag the variable and the flag that outrank it
package keys

import (
	"encoding"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"harness/internal/config/tomldoc"
)

// Key is one declared key.
type Key struct {
	Name, Doc, Default, Min, Max, Env, Flag string
	Enum                                    []string
	Type                                    reflect.Type
	Form                                    Form // of the value, or of each item of a list or map

	rules    []string
	required bool
	field    int
}

// Form is how a value is written.
type Form string

// The forms.
const (
	Text     Form = "string"
	Bool     Form = "boolean"
	Integer  Form = "integer"
	Number   Form = "number"
	Duration Form = "duration"
	Size     Form = "size"
	Percent  Form = "percent"
	Seconds  Form = "seconds"
	Table    Form = "table"
)

// written lists the TOML types that a form accepts, and says how to write it.
func (f Form) written() (types []tomldoc.Type, wanted string) {
	switch f {
	case Bool:
		return []tomldoc.Type{tomldoc.Bool}, "true or false"
	case Integer:
		return []tomldoc.Type{tomldoc.Integer}, "a whole number"
	case Seconds:
		return []tomldoc.Type{tomldoc.Integer}, "a whole number of seconds"
	case Number:
		return []tomldoc.Type{tomldoc.Integer, tomldoc.Float}, "a number"
	case Duration:
		return []tomldoc.Type{tomldoc.String}, `a duration in quotes, such as "45m"`
	case Size:
		return []tomldoc.Type{tomldoc.String, tomldoc.Integer}, `a size, such as "512MiB"`
	case Percent:
		return []tomldoc.Type{tomldoc.String}, `a percentage in quotes, such as "150%"`
	}
	return []tomldoc.Type{tomldoc.String}, "a string"
}

var declared sync.Map // reflect.Type -> []Key

// Of lists the keys of a struct type, in order.
func Of(t reflect.Type) []Key {
	if known, ok := declared.Load(t); ok {
		return known.([]Key)
	}
	var list []Key
	for i := range t.NumField() {
		field := t.Field(i)
		get := field.Tag.Get
		if get("doc") == "" {
			continue
		}
		name, _, _ := strings.Cut(get("json"), ",")
		k := Key{
			Name: name, Doc: get("doc"), Default: get("default"), Min: get("min"), Max: get("max"), Env: get("env"), Flag: get("flag"),
			Enum: strings.Fields(get("enum")), Type: field.Type, Form: Form(get("form")), rules: strings.Split(get("is"), ","), field: i,
		}
		if k.required = k.Is("required"); k.Form == "" {
			k.Form = formOf(k.Item())
		}
		list = append(list, k)
	}
	declared.Store(t, list)
	return list
}

// Named finds one key of a struct type, or gives nil.
func Named(t reflect.Type, name string) *Key { return find(Of(t), name) }

// Names lists the names of a struct type's keys.
func Names(t reflect.Type) (names []string) {
	for _, k := range Of(t) {
		names = append(names, k.Name)
	}
	return names
}

// Item is the type of the value, or of each item of a list or map, with no pointer.
func (k *Key) Item() reflect.Type {
	t := k.Type
	for t.Kind() == reflect.Slice || t.Kind() == reflect.Map || t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t
}

func formOf(t reflect.Type) Form {
	switch kind := t.Kind(); {
	case t == reflect.TypeFor[time.Duration]():
		return Duration
	case kind == reflect.String || reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		return Text
	case kind == reflect.Bool:
		return Bool
	case kind == reflect.Float64:
		return Number
	case kind == reflect.Struct:
		return Table
	}
	return Integer
}

// Is reports whether the key has a rule.
func (k *Key) Is(rule string) bool { return slices.Contains(k.rules, rule) }

// In is the key's field in a struct.
func (k *Key) In(table reflect.Value) reflect.Value { return table.Field(k.field) }

// Defaults returns a T with every default set.
func Defaults[T any]() T {
	var table T
	setDefaults(reflect.ValueOf(&table).Elem())
	return table
}

func setDefaults(table reflect.Value) {
	for _, k := range Of(table.Type()) {
		var err error
		switch field := k.In(table); {
		case k.Form == Table && field.Kind() == reflect.Struct:
			setDefaults(field)
		case k.Default == "":
		case field.Kind() == reflect.Slice:
			words := strings.Fields(k.Default)
			field.Set(reflect.MakeSlice(k.Type, len(words), len(words)))
			for i := 0; i < len(words) && err == nil; i++ {
				err = k.Set(field.Index(i), words[i])
			}
		default:
			err = k.Set(field, k.Default)
		}
		if err != nil {
			panic("the default of " + k.Name + ": " + err.Error())
		}
	}
}

// Equal compares two values of the key. An empty list equals an absent one, and only keys count in a table.
func (k *Key) Equal(a, b reflect.Value) bool {
	switch kind := a.Kind(); {
	case kind == reflect.String:
		return a.String() == b.String()
	case a.CanInt():
		return a.Int() == b.Int()
	case kind == reflect.Pointer && (a.IsNil() || b.IsNil()):
		return a.IsNil() == b.IsNil()
	case kind == reflect.Slice || kind == reflect.Map:
		return a.Len()+b.Len() == 0 || reflect.DeepEqual(a.Interface(), b.Interface())
	case k.Form == Table:
		return len(Differing(reflect.Indirect(a), reflect.Indirect(b))) == 0
	case kind == reflect.Pointer || kind == reflect.Struct:
		return k.Format(a) == k.Format(b)
	}
	return a.Equal(b)
}

// Differing lists the keys whose values differ between two structs of one type.
func Differing(a, b reflect.Value) (differing []*Key) {
	list := Of(a.Type())
	for i := range list {
		if k := &list[i]; !k.Equal(k.In(a), k.In(b)) {
			differing = append(differing, k)
		}
	}
	return differing
}
