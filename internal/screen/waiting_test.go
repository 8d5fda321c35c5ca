package screen

import (
	"strings"
	"testing"
)

func TestWaiting(t *testing.T) {
	for text, want := range map[string]string{
		"Overwrite (y/n)?":                             "y/n prompt",
		"Install [Y/n] now":                            "y/n prompt",
		"│ Do you want to proceed? │":                  "do you want",
		"Shall I go on":                                "do you want",
		"ok\n  Continue?  \nPress Enter":               "proceed confirm",
		"Allow execution of [Shell]?":                  "permission request",
		"Deny   Always allow":                          "permission request",
		"Read a file outside of the working directory": "read outside workdir",
		"This is an untrusted workspace":               "trust prompt",
		"Connect to example.org?":                      "consent prompt",
		"hit enter":                                    "press enter",
		"Waiting for your approval":                    "waiting for input",
		"❯ Yes":                                        "select prompt",
		"401 unauthorized\ndisallow it?\n> yesterday\nthe build will continue": "",
	} {
		label, _ := Waiting(text)
		expect(t, text, label, want)
	}
}

func TestWaitingOnRealAgents(t *testing.T) {
	for name, output := range recordings(t) {
		s := New(recordedCols, recordedRows, Hooks{})
		s.feed(output)
		dialog := false
		for _, kind := range []string{"trust", "permission", "bypass-warning", "hook-review"} {
			dialog = dialog || strings.HasSuffix(name, kind)
		}
		if label, row := Waiting(s.Text()); dialog != (label != "") {
			t.Errorf("%s gives %q for the row %q of\n%s", name, label, row, s.Text())
		}
	}
}
