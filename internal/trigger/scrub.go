package trigger

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"unicode"
)

// scrubber holds the texts that must not appear in a source's errors, longest first.
type scrubber []string

// newScrubber covers the parts of values too: a server may echo a token without its "Bearer".
func newScrubber(address string, secrets map[string]string) scrubber {
	_, query, _ := strings.Cut(address, "?")
	texts := []string{query}
	for pair := range strings.SplitSeq(query, "&") {
		_, value, _ := strings.Cut(pair, "=")
		decoded, _ := url.QueryUnescape(value)
		texts = append(texts, value, decoded)
	}
	for _, secret := range secrets {
		texts = append(append(texts, secret), strings.Fields(secret)...)
	}
	// Shorter texts would only mangle addresses and status codes.
	texts = slices.DeleteFunc(texts, func(text string) bool { return len(text) < 4 })
	slices.SortFunc(texts, func(a, b string) int { return cmp.Compare(len(b), len(a)) })
	return texts
}

func (s scrubber) text(err error) string {
	text := err.Error()
	for _, secret := range s {
		text = strings.ReplaceAll(text, secret, "[redacted]")
	}
	text = strings.Join(strings.FieldsFunc(text, func(r rune) bool { return !unicode.IsPrint(r) }), " ")
	return strings.ToValidUTF8(text[:min(len(text), 512)], "")
}

// publicURL drops credentials, query and fragment from each address of a comma-separated list.
func publicURL(list string) string {
	list, _, _ = strings.Cut(list, "?")
	list, _, _ = strings.Cut(list, "#")
	addresses := strings.Split(list, ",")
	for i, address := range addresses {
		if parsed, err := url.Parse(strings.TrimSpace(address)); err == nil && parsed.User != nil {
			parsed.User = nil
			addresses[i] = parsed.String()
		}
	}
	return strings.Join(addresses, ",")
}
