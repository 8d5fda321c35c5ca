package api

// Operations on the [harness.NAME] tables of the daemon's config. A change is validated, written to the file
// that declares the table, and reloaded.
var (
	// ReadTable is not for read-only clients: the file holds more than a listing shows.
	ReadTable   = Op[NameRequest, Table]{"read-table", Changes}
	EditTable   = Op[EditRequest, Edited]{"edit-table", Changes}
	DeleteTable = Op[NameRequest, Edited]{"delete-table", Changes}
)

// Table is a harness as its file declares it.
type Table struct {
	File string `json:"file"`
	// Values holds each key's value as TOML, on one line. Sub-tables, and so env, are left out.
	Values map[string]string `json:"values"`
}

// EditRequest changes some keys of a table, or makes the table.
type EditRequest struct {
	Name   string    `json:"name"`
	Create bool      `json:"create,omitempty"`
	Keys   []KeyEdit `json:"keys"`
}

// KeyEdit changes one key. Values are TOML, and an empty one stands for a key that is absent.
type KeyEdit struct {
	Path  []string `json:"path"` // below the harness's table
	Value string   `json:"value,omitempty"`
	// Was, if not nil, refuses the edit when someone has changed this key since it was read.
	Was *string `json:"was,omitempty"`
}

// Edited names the file that was written.
type Edited struct {
	File string `json:"file"`
	// NotApplied says why the reload failed, although the edit itself is sound and saved.
	NotApplied string `json:"not_applied,omitempty"`
}
