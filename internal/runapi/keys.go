package runapi

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"harness/internal/api"
	"harness/internal/config/keys"
	"harness/internal/durable"
	"harness/internal/paths"
	"harness/internal/problem"
)

// Scope is what a key may do.
type Scope string

// The scopes. Each includes those before it.
const (
	ScopeRead  Scope = "runs:read"
	ScopeWrite Scope = "runs:write"
	ScopeAdmin Scope = "admin"
)

// Scopes lists them, weakest first.
func Scopes() []Scope { return []Scope{ScopeRead, ScopeWrite, ScopeAdmin} }

func (s Scope) includes(other Scope) bool {
	return slices.Index(Scopes(), s) >= slices.Index(Scopes(), other)
}

// DefaultTenant owns the runs of a key that names none.
const DefaultTenant = "default"

const secretPrefix = "harness_sk_"

// Key is all that is known of an API key but its secret.
type Key struct {
	Name    string    `json:"name"`
	Scope   Scope     `json:"scope"`
	Tenant  string    `json:"tenant"`
	Created time.Time `json:"created_at"`
	Expires time.Time `json:"expires_at,omitzero"`
}

// Expired reports whether the key is past its time.
func (k Key) Expired(now time.Time) bool { return !k.Expires.IsZero() && !now.Before(k.Expires) }

type storedKey struct {
	Key
	// A secret is 256 random bits, so a slow hash would protect nothing and cost every request.
	SHA256 string `json:"sha256"`
}

type keyFile struct {
	Version int         `json:"version"`
	Keys    []storedKey `json:"keys"`
}

const keyFileVersion = 1

// Keys is the file of API keys. Every use reads it afresh, so a change needs no daemon and holds at once.
type Keys struct{ path string }

// KeysIn returns an instance's keys.
func KeysIn(layout paths.Layout) Keys { return Keys{filepath.Join(layout.State, "api-keys.json")} }

func (k Keys) read() ([]storedKey, error) {
	data, err := os.ReadFile(k.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var file keyFile
	if err = json.Unmarshal(data, &file); err == nil && file.Version != keyFileVersion {
		err = fmt.Errorf("its version is %d", file.Version)
	}
	if err != nil {
		return nil, problem.Newf("invalid_keys", "cannot read %s: %v", k.path, err).Fix("restore the file, or remove it and create the keys again")
	}
	return file.Keys, nil
}

// change rewrites the file under a lock, so that of two changes at once neither is lost.
func (k Keys) change(edit func([]storedKey) ([]storedKey, error)) error {
	if err := os.MkdirAll(filepath.Dir(k.path), 0o700); err != nil {
		return err
	}
	lock, err := os.OpenFile(k.path+".lock", os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	defer lock.Close()
	if err := unix.Flock(int(lock.Fd()), unix.LOCK_EX); err != nil {
		return fmt.Errorf("lock %s: %w", k.path, err)
	}
	all, err := k.read()
	if err == nil {
		all, err = edit(all)
	}
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(keyFile{keyFileVersion, all}, "", "  ")
	if err != nil {
		return err
	}
	return durable.WriteFile(k.path, append(data, '\n'))
}

func hashOf(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

func isLabel(text string) bool {
	const alphanumeric = keys.Lower + "ABCDEFGHIJKLMNOPQRSTUVWXYZ" + keys.Digits
	return len(text) <= 64 && keys.Fits(text, alphanumeric, alphanumeric+"._-")
}

// Create stores a new key and returns its secret, which cannot be had again.
func (k Keys) Create(key Key) (secret string, err error) {
	for _, label := range []string{key.Name, key.Tenant} {
		if !isLabel(label) {
			return "", problem.Newf(api.CodeBadRequest, "%q cannot name a key or a tenant", label).Fix("use up to 64 letters, digits, dots, _ and -")
		}
	}
	if !slices.Contains(Scopes(), key.Scope) {
		return "", problem.Newf(api.CodeBadRequest, "%q is not a scope", key.Scope).Fix("use runs:read, runs:write or admin")
	}
	var random [32]byte
	_, _ = rand.Read(random[:]) // it never fails
	secret = secretPrefix + base64.RawURLEncoding.EncodeToString(random[:])
	return secret, k.change(func(all []storedKey) ([]storedKey, error) {
		if slices.ContainsFunc(all, func(other storedKey) bool { return other.Name == key.Name }) {
			return nil, problem.Newf("key_exists", "a key is named %q already", key.Name).Fix("choose another name, or first: harness auth revoke " + key.Name)
		}
		return append(all, storedKey{key, hashOf(secret)}), nil
	})
}

// List returns the keys, oldest first.
func (k Keys) List() (list []Key, err error) {
	all, err := k.read()
	for _, stored := range all {
		list = append(list, stored.Key)
	}
	return list, err
}

// Revoke forgets a key.
func (k Keys) Revoke(name string) error {
	return k.change(func(all []storedKey) ([]storedKey, error) {
		at := slices.IndexFunc(all, func(key storedKey) bool { return key.Name == name })
		if at < 0 {
			return nil, problem.Newf("unknown_key", "no key is named %q", name).Fix("see the keys: harness auth list")
		}
		return slices.Delete(all, at, at+1), nil
	})
}

// find returns the live key that has this secret.
func (k Keys) find(secret string) (_ Key, found bool, err error) {
	all, err := k.read()
	hash := []byte(hashOf(secret))
	for _, stored := range all {
		if subtle.ConstantTimeCompare(hash, []byte(stored.SHA256)) == 1 && !stored.Expired(time.Now()) {
			return stored.Key, true, nil
		}
	}
	return Key{}, false, err
}
