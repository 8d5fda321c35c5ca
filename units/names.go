// Package units translates harness definitions into systemd units. It does no I/O.
package units

import (
	"fmt"
	"strings"

	"harness/internal/config"
	"harness/internal/paths"
)

// Translator names and describes the units of one instance.
type Translator struct {
	layout     paths.Layout
	configFile string

	// Socket is the control socket, when it is not the layout's. Sandboxes hide it.
	Socket string
	// StateDirs lists where an agent keeps its own state. Sandboxes leave that writable.
	StateDirs func(kind config.Kind, home string) []string
}

// New returns the translator of the instance at l.
func New(l paths.Layout, configFile string) Translator {
	return Translator{layout: l, configFile: configFile}
}

// DaemonName is the daemon's own service.
func (t Translator) DaemonName() string { return t.layout.Prefix + ".service" }

// FleetSlice holds every harness, and not the daemon.
func (t Translator) FleetSlice() string { return t.layout.Prefix + ".slice" }

// ServiceName is the service that runs a harness.
func (t Translator) ServiceName(name string) string {
	return t.layout.Prefix + "-" + escape(name, "-") + ".service"
}

// TimerName is the timer of a harness's schedule.
func (t Translator) TimerName(name string) string {
	return t.layout.Prefix + ".cron-" + escape(name, "-") + ".timer"
}

// PinName is the slice that keeps a service loaded. It escapes dashes, since in a slice's name each one is a level of the tree.
func (t Translator) PinName(name string) string {
	return t.layout.Prefix + "-" + escape(name, "") + ".slice"
}

// Patterns match every ServiceName and TimerName, and nothing of another instance.
func (t Translator) Patterns() []string {
	return []string{t.layout.Prefix + "-*.service", t.layout.Prefix + ".cron-*.timer"}
}

// maxEscaped leaves room in a 255-byte file name for the prefix and what systemd adds to its own files.
const maxEscaped = 160

// escape gives different names different results. It writes \xNN as systemctl does, so that
// `systemctl status "harness-my bot"` finds its unit, but a project's "/" becomes ":" to be easy to type.
func escape(name, keep string) string {
	var b strings.Builder
	for _, c := range []byte(name) {
		switch {
		case b.Len() > maxEscaped:
			// No whole name has an escaped "_".
			return b.String() + `\x5f` + paths.ID(name)
		case c == '/':
			b.WriteByte(':')
		case 'a' <= c && c <= 'z', 'A' <= c && c <= 'Z', '0' <= c && c <= '9', strings.IndexByte("_."+keep, c) >= 0:
			b.WriteByte(c)
		default:
			fmt.Fprintf(&b, `\x%02x`, c)
		}
	}
	return b.String()
}
