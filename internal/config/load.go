package config

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
	"harness/internal/paths"
)

// The most that one config may hold.
const (
	MaxHarnesses = 10000
	MaxDropIns   = 10000
	MaxName      = 128 // bytes
)

// Load reads the global file and its drop-ins. With no file there are no harnesses. The error is Errors.
func Load(path string, l paths.Layout) (*Config, error) { return newLoader(path, nil, l).loadGlobal() }

// Draft is a text that is not saved yet.
type Draft struct {
	Path, Text string        // the path is absolute
	Root       *tomldoc.Node // of Text, if it has been parsed
}

// Preview loads the global file at path as if the draft were saved.
func Preview(path string, draft Draft, l paths.Layout) (*Config, error) {
	ld := newLoader(path, map[string]string{draft.Path: draft.Text}, l)
	ld.draft = draft
	return ld.loadGlobal()
}

type loader struct {
	keys.Decoder
	layout    paths.Layout
	config    *Config
	project   *Project // nil for the global config
	tables    []table
	restoring bool // from a snapshot, which must load whatever has become of the files that it names
	draft     Draft
	only      string // if set, only the sections that have it as a key or in their header are parsed

	partial   bool      // a file could not be parsed, so a name that seems undeclared may not be
	doc       *document // being loaded
	files     []string
	declared  map[string][]declaration // by table
	names     map[string]declaration   // by "table.NAME"
	harnesses map[string]*Harness
	blank     Harness
	endpoints map[string]string // channel names by folded URL
	errors    Errors
}

func defaultConfig(l paths.Layout) *Config {
	c := &Config{Daemon: keys.Defaults[Daemon](), Server: keys.Defaults[Server](), Ledger: keys.Defaults[Ledger](), Telemetry: keys.Defaults[Telemetry]()}
	c.Server.HostKey = filepath.Join(l.State, "ssh_host_ed25519_key")
	return c
}

func newLoader(path string, texts map[string]string, l paths.Layout) *loader {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	c := defaultConfig(l)
	c.Path, c.texts, c.places = path, map[string]string{}, map[string]Error{}
	maps.Copy(c.texts, texts)
	ld := &loader{
		layout: l, config: c, tables: tables(), blank: keys.Defaults[Harness](),
		declared: map[string][]declaration{}, names: map[string]declaration{}, harnesses: map[string]*Harness{}, endpoints: map[string]string{},
	}
	ld.Decoder = keys.Decoder{Report: ld.report, Expand: ld.anchor, Refused: ld.refused}
	return ld
}

func (ld *loader) loadGlobal() (*Config, error) {
	ld.openGlobal()
	if err := ld.loadTables(); err != nil {
		return nil, err
	}
	return ld.config, nil
}

func (ld *loader) loadTables() error {
	if all := ld.declared["harness"]; len(all) > MaxHarnesses {
		ld.doc = all[MaxHarnesses].doc
		ld.fail(all[MaxHarnesses].node, fmt.Sprintf("is past the limit of %d harnesses", MaxHarnesses), "spread them over several hosts")
		return ld.errors
	}
	for _, t := range ld.tables {
		for _, d := range ld.declared[t.name] {
			if ld.doc = d.doc; len(ld.errors) <= MaxErrors && ld.IsTable(d.node) {
				t.load(ld, d.node)
			}
		}
	}
	ld.hideSecrets()
	ld.sort(ld.config.Warnings)
	if len(ld.errors) == 0 {
		return nil
	}
	ld.sort(ld.errors)
	if len(ld.errors) > MaxErrors {
		ld.errors = append(ld.errors[:MaxErrors], Error{File: ld.config.Path, Message: fmt.Sprintf("stopped after %d errors", MaxErrors)})
	}
	return ld.errors
}

func (ld *loader) sort(list []Error) {
	order := map[string]int{}
	for i, path := range ld.files {
		order[path] = i
	}
	slices.SortStableFunc(list, func(a, b Error) int { return cmp.Or(order[a.File]-order[b.File], a.Line-b.Line) })
}
