package sshd

import (
	"bytes"
	"crypto/ed25519"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"harness/internal/config"
)

func TestLoadKeys(t *testing.T) {
	var keys []ssh.PublicKey
	var lines []string
	for i := range 7 {
		key, err := ssh.NewPublicKey(ed25519.NewKeyFromSeed(bytes.Repeat([]byte{byte(i)}, ed25519.SeedSize)).Public())
		if err != nil {
			t.Fatal(err)
		}
		keys, lines = append(keys, key), append(lines, strings.TrimSpace(string(ssh.MarshalAuthorizedKey(key))))
	}
	file := filepath.Join(t.TempDir(), "keys")
	text := "\uFEFF" + strings.Join([]string{
		lines[2] + " a comment", "", "# a comment", "Read_Only,no-port-forwarding " + lines[3],
		`from="192.0.2.1" ` + lines[4], `command="backup" ` + lines[5], "restrict " + lines[6], "not a key",
	}, "\r\n")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	ring, err := LoadKeys(config.Server{AuthorizedKeys: lines[:2], Keys: []config.Key{{Key: lines[1], ReadOnly: true}}, AuthorizedKeysFile: file})
	for i, want := range []string{"full", "read-only", "full", "read-only", "none", "none", "none"} {
		got := "none"
		if readOnly, listed := ring.lookUp(keys[i]); readOnly {
			got = "read-only"
		} else if listed {
			got = "full"
		}
		if got != want {
			t.Errorf("key %d has %s access, want %s", i, got, want)
		}
	}
	for _, want := range []string{"keys:5: harness cannot enforce the option from", "keys:6: ", "keys:7: ", "keys:8: it is not one public key"} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q is not in: %v", want, err)
		}
	}
}
