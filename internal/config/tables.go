package config

import (
	"encoding/json"
	"reflect"
	"slices"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
)

// fileKind is a set of the kinds of file.
type fileKind uint8

const (
	globalFile fileKind = 1 << iota
	dropInFile
	projectFile
)

func (k fileKind) String() string {
	if k == dropInFile {
		return "a drop-in"
	}
	return "a project file"
}

// table is a top-level table.
type table struct {
	name  string
	keys  reflect.Type
	named bool // written [name.NAME]
	files fileKind
	doc   string
	load  func(ld *loader, n *tomldoc.Node)
}

// tables are in loading order: each may rely on those before it.
func tables() []table {
	const shared = globalFile | dropInFile
	return []table{
		{"project", reflect.TypeFor[Project](), false, projectFile, "Names a project.", (*loader).loadProjectTable},
		{"daemon", reflect.TypeFor[Daemon](), false, globalFile, "The daemon's settings.", (*loader).loadDaemon},
		{"adapter", reflect.TypeFor[Adapter](), true, shared, "Changes a built-in kind, or makes a new one from it.", (*loader).loadAdapter},
		{"queue", reflect.TypeFor[Queue](), true, shared, "A NATS JetStream work queue that hosts share.", (*loader).loadQueue},
		{"webhook", reflect.TypeFor[Webhook](), true, shared, "An HTTP endpoint that fires jobs.", (*loader).loadWebhook},
		{"channel", reflect.TypeFor[Channel](), true, shared, "An MCP server whose notifications fire jobs.", (*loader).loadChannel},
		{"harness", reflect.TypeFor[Harness](), true, shared | projectFile, "Something to run.", (*loader).loadHarness},
		{"profile", reflect.TypeFor[Profile](), true, globalFile, "A set of harnesses that start together.", (*loader).loadProfile},
		{"server", reflect.TypeFor[Server](), false, globalFile, "Drop-ins, and the ports that the daemon opens.", (*loader).loadServer},
		{"budget", reflect.TypeFor[Budget](), false, globalFile, "Caps and prices for the whole fleet.", (*loader).loadBudget},
		{"ledger", reflect.TypeFor[Ledger](), false, globalFile, "How long run records are kept.", (*loader).loadLedger},
		{"notify", reflect.TypeFor[Notify](), false, globalFile, "A program that is told when something needs a person.", (*loader).loadNotify},
		{"telemetry", reflect.TypeFor[Telemetry](), false, globalFile, "Export of agent activity.", (*loader).loadTelemetry},
		{"host", reflect.TypeFor[Host](), true, globalFile, "Another machine, reached over SSH.", (*loader).loadHost},
		{"stable", reflect.TypeFor[Stable](), true, globalFile, "A git repository of agent packages.", (*loader).loadStable},
		{"mergetrain", reflect.TypeFor[mergeTrain](), false, globalFile, noEffect, loadInert[mergeTrain]},
		{"model_api", reflect.TypeFor[modelAPI](), false, globalFile, noEffect, (*loader).loadModelAPI},
		{"skills", reflect.TypeFor[skills](), false, globalFile, noEffect, (*loader).loadSkills},
		{"skill_repo", reflect.TypeFor[skillRepo](), true, globalFile, noEffect, (*loader).loadSkillRepo},
	}
}

// IsTableName reports whether name is a top-level table's. Any other [name] declares a harness.
func IsTableName(name string) bool {
	return slices.ContainsFunc(tables(), func(t table) bool { return t.name == name })
}

// JSONSchema describes harness.toml for editors. It knows each key, but not the rules between keys.
func JSONSchema() ([]byte, error) {
	harness := keys.SchemaOf(reflect.TypeFor[Harness]())
	builtIn := &keys.Schema{}
	for _, kind := range Kinds() {
		builtIn.Enum = append(builtIn.Enum, string(kind))
	}
	harness.Properties["harness"].AnyOf = []*keys.Schema{builtIn, {Description: "The name of an [adapter] table."}}
	toHarness := &keys.Schema{Ref: "#/definitions/harness"}
	root := &keys.Schema{
		Draft: "http://json-schema.org/draft-07/schema#", Title: "harness.toml", Type: "object",
		Properties: map[string]*keys.Schema{}, Others: toHarness, Definitions: map[string]*keys.Schema{"harness": harness},
	}
	for _, t := range tables() {
		s := keys.SchemaOf(t.keys)
		if t.name == "harness" {
			s = toHarness
		}
		if t.named {
			s = &keys.Schema{Type: "object", Others: s}
		}
		s.Description, root.Properties[t.name] = t.doc, s
	}
	return json.MarshalIndent(root, "", "  ")
}
