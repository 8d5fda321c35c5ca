package sshd

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"harness/internal/config"
)

// Keyring says who may log in.
type Keyring struct {
	readOnly map[string]bool // by a key's wire form
}

// Len is the number of different keys.
func (k Keyring) Len() int { return len(k.readOnly) }

func (k Keyring) lookUp(key ssh.PublicKey) (readOnly, listed bool) {
	readOnly, listed = k.readOnly[string(key.Marshal())]
	return readOnly, listed
}

// LoadKeys gathers the keys of [server]. The error names those that were left out; the rest can be used.
func LoadKeys(server config.Server) (Keyring, error) {
	k := Keyring{map[string]bool{}}
	var faults []error
	add := func(where, line string, readOnly bool) {
		if err := k.add(line, readOnly); err != nil {
			faults = append(faults, fmt.Errorf("%s: %w", where, err))
		}
	}
	for i, line := range server.AuthorizedKeys {
		add(fmt.Sprintf("entry %d of authorized_keys", i+1), line, false)
	}
	for i, key := range server.Keys {
		add(fmt.Sprintf("[[server.key]] number %d", i+1), key.Key, key.ReadOnly)
	}
	if path := server.AuthorizedKeysFile; path != "" {
		text, err := config.ReadText(path)
		faults = append(faults, err)
		for i, line := range strings.Split(text, "\n") {
			if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
				add(fmt.Sprintf("%s:%d", path, i+1), line, false)
			}
		}
	}
	return k, errors.Join(faults...)
}

func (k Keyring) add(line string, readOnly bool) error {
	key, _, options, rest, err := ssh.ParseAuthorizedKey([]byte(line))
	if err != nil || strings.TrimSpace(string(rest)) != "" {
		return errors.New("it is not one public key")
	}
	restricted := false
	for _, option := range options {
		switch name, _, _ := strings.Cut(strings.ToLower(option), "="); name {
		case "read-only", "read_only", "readonly":
			readOnly = true
		case "restrict":
			restricted = true
		case "pty", "no-agent-forwarding", "no-port-forwarding", "no-x11-forwarding", "no-user-rc":
		default:
			// A key that OpenSSH would hold to one command or one address must not get the whole fleet here.
			return fmt.Errorf("harness cannot enforce the option %s", name)
		}
	}
	if restricted && !slices.Contains(options, "pty") {
		return errors.New("the option restrict denies it a terminal")
	}
	wire := string(key.Marshal())
	k.readOnly[wire] = k.readOnly[wire] || readOnly // a key that is listed twice gets the lesser access
	return nil
}
