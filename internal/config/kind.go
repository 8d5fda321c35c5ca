package config

import "slices"

// Kind is a built-in way to run something.
type Kind string

// The kinds. All but generic and command are agents.
const (
	KindClaudeCode Kind = "claude-code"
	KindCodex      Kind = "codex"
	KindCrush      Kind = "crush"
	KindOpencode   Kind = "opencode"
	KindPi         Kind = "pi"
	KindOmp        Kind = "omp"
	KindGemini     Kind = "gemini"
	KindGeneric    Kind = "generic"
	KindCommand    Kind = "command"
)

// Kinds lists the built-in kinds, agents first.
func Kinds() []Kind {
	return []Kind{KindClaudeCode, KindCodex, KindCrush, KindOpencode, KindPi, KindOmp, KindGemini, KindGeneric, KindCommand}
}

// ParseKind reads a kind from a command line, where "claude" stands for claude-code.
func ParseKind(word string) (Kind, bool) {
	if word == "claude" {
		return KindClaudeCode, true
	}
	return Kind(word), slices.Contains(Kinds(), Kind(word))
}

// IsAgent reports whether k is an agent CLI.
func (k Kind) IsAgent() bool { return k != "" && k != KindGeneric && k != KindCommand }

// Executable is the program that the kind runs. Command has none of its own.
func (k Kind) Executable() string {
	switch k {
	case KindClaudeCode:
		return "claude"
	case KindGeneric:
		return "sh"
	case KindCommand:
		return ""
	}
	return string(k)
}

// Adapter is a built-in kind, as an [adapter.NAME] table may have changed it.
type Adapter struct {
	Name        string            `json:"name"`
	Base        Kind              `json:"extends" enum:"claude-code codex crush opencode pi omp gemini generic" doc:"The built-in kind whose flags and output the program shares."`
	Executable  string            `json:"executable,omitempty" is:"filled" doc:"The program: a path, or a name on PATH."`
	Args        []string          `json:"args,omitempty" doc:"Arguments that come before all others."`
	Env         map[string]string `json:"env,omitempty" is:"variables" doc:"Environment variables, weaker than the harness's own."`
	Description string            `json:"description,omitempty" doc:"Free text."`
}

// AdapterNamed resolves a kind from a command line: a built-in one, an adapter, or "claude". C may be nil.
func (c *Config) AdapterNamed(word string) (Adapter, bool) {
	if a, ok := c.adapter(word); ok {
		return a, true
	}
	kind, _ := ParseKind(word)
	return c.adapter(string(kind))
}

func (c *Config) adapter(name string) (Adapter, bool) {
	if c != nil {
		if at := slices.IndexFunc(c.Adapters, func(a Adapter) bool { return a.Name == name }); at >= 0 {
			return c.Adapters[at], true
		}
	}
	kind := Kind(name)
	return Adapter{Name: name, Base: kind, Executable: kind.Executable()}, slices.Contains(Kinds(), kind)
}
