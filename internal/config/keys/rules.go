package keys

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// Sets of characters, for Fits.
const (
	Lower        = "abcdefghijklmnopqrstuvwxyz"
	Upper        = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	Digits       = "0123456789"
	Alphanumeric = Lower + Upper + Digits
)

// Fits reports whether text is one character of first and then any of rest.
func Fits(text, first, rest string) bool {
	return text != "" && strings.IndexByte(first, text[0]) >= 0 && strings.Trim(text[1:], rest) == ""
}

// IsHeaderName reports whether name can name an HTTP header.
func IsHeaderName(name string) bool {
	const token = Alphanumeric + "!#$%&'*+-.^_`|~"
	return Fits(name, token, token)
}

// IsLoopback reports whether a host, or host:port, is this machine only.
func IsLoopback(address string) bool {
	if host, _, err := net.SplitHostPort(address); err == nil {
		address = host
	}
	return strings.EqualFold(address, "localhost") || net.ParseIP(address).IsLoopback()
}

// checkText applies the rules for strings. The others are the decoder's: required, path, single (a list may
// be one bare value), unique, variables (a map's keys name variables), and filled on a list.
func (k *Key) checkText(text string) (string, error) {
	if k.Is("trim") {
		text = strings.TrimSpace(text)
	}
	switch {
	case strings.Contains(text, "\x00"):
		return "", errors.New("must not hold a NUL character")
	case len(k.Enum) > 0 && !slices.Contains(k.Enum, text):
		return "", &Invalid{fmt.Sprintf("%.60q is not %s", text, OneOf(k.Enum)), Suggest(text, k.Enum, "")}
	case (k.Is("entries") || k.Is("filled") && k.Type == k.Item()) && strings.TrimSpace(text) == "":
		return "", &Invalid{"must not be blank", "give it a value, or remove it"}
	case text == "":
		return "", nil
	case k.Is("word") && strings.ContainsFunc(text, unicode.IsSpace):
		return "", errors.New("must not hold spaces")
	case k.Is("operand") && text[0] == '-':
		return "", errors.New("must not start with a dash")
	case k.Is("header") && !IsHeaderName(text):
		return "", &Invalid{fmt.Sprintf("%.60q is not a header name", text), `write it like "X-Event-Type"`}
	case k.Is("absolute") && !filepath.IsAbs(text):
		return "", &Invalid{fmt.Sprintf("%q is not an absolute path", text), "write it from /, with no ~"}
	case k.Is("address"):
		return k.checkAddress(text)
	case k.Is("url"):
		return text, k.checkURL(text)
	case k.Is("chord"):
		return checkChord(text)
	}
	return text, nil
}

func (k *Key) checkAddress(text string) (string, error) {
	if text == "off" && k.Default == "" {
		return "", nil
	}
	_, port, err := net.SplitHostPort(text)
	if err == nil {
		_, err = strconv.ParseUint(port, 10, 16)
	}
	if err != nil {
		return "", &Invalid{fmt.Sprintf("%q is not HOST:PORT", text), `write it like "127.0.0.1:8080"`}
	}
	if k.Is("loopback") && !IsLoopback(text) {
		return "", &Invalid{fmt.Sprintf("%q is not on loopback", text), "use 127.0.0.1, [::1] or localhost"}
	}
	return text, nil
}

// checkURL never quotes the URL, which may hold a credential.
func (k *Key) checkURL(text string) error {
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return &Invalid{"is not an http or https URL", `write it like "https://example.com/path"`}
	case u.User != nil:
		return &Invalid{"must not hold a user or password", "keep credentials in env_file"}
	case k.Is("secure") && u.Scheme == "http" && !IsLoopback(u.Hostname()):
		return &Invalid{"would cross the network unencrypted", "use https; plain http works only on loopback"}
	}
	return nil
}

// checkChord gives any usual spelling of a control key as "ctrl+b". Those that send Enter, Tab, Backspace
// or Escape are refused.
func checkChord(text string) (string, error) {
	for _, prefix := range []string{"ctrl+", "ctrl-", "c-", "^"} {
		key, ok := strings.CutPrefix(strings.ToLower(text), prefix)
		if ok && (key == "space" || len(key) == 1 && strings.Contains(`abcdefgklnopqrstuvwxyz\]^_`, key)) {
			return "ctrl+" + key, nil
		}
	}
	return "", &Invalid{fmt.Sprintf("%q is not a control key that is free to use", text), `write it like "ctrl+a"; not h, i, j or m`}
}
