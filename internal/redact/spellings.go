package redact

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"
)

// allSpellings lists those of each line of secrets that is long enough.
func allSpellings(secrets string) (values []string) {
	for line := range strings.Lines(secrets) {
		if line = strings.TrimSpace(line); len(line) >= MinSecret && !strings.Contains(Mask, line) {
			values = append(values, spellings(line)...)
		}
	}
	return values
}

// spellings lists the ways in which ordinary programs print a value, itself among them.
func spellings(value string) []string {
	inJSON := unquoted(quote(value))
	forHTML, _ := json.Marshal(value) // any string encodes
	inURL := url.QueryEscape(value)
	all := []string{
		value,
		inJSON, unquoted(quote(inJSON)), unquoted(forHTML), asciiOnly(inJSON), backslashed(inJSON, "/"),
		inURL, strings.NewReplacer("+", "%20", "%21", "!", "%27", "'", "%28", "(", "%29", ")", "%2A", "*").Replace(inURL),
		url.PathEscape(value), html.EscapeString(value),
		backslashed(value, `\'`),                         // a string literal
		backslashed(value, "\\\"$`"),                     // export -p
		backslashed(value, "\\\"$` !&'()*,;<>?[]^{|}\t"), // printf %q
		strings.ReplaceAll(value, "'", `'\''`),           // set -x
	}
	all = append(append(all, inBase64(value, base64.RawStdEncoding)...), inBase64(value, base64.RawURLEncoding)...)
	slices.Sort(all)
	return slices.Compact(all)
}

// inBase64 lists the characters that a value alone decides, at each of the three places that it can
// have among other bytes, as in the user:password of basic authentication.
func inBase64(value string, encoding *base64.Encoding) (forms []string) {
	for before := range 3 {
		text := encoding.EncodeToString(append(make([]byte, before), value...))
		forms = append(forms, text[(8*before+5)/6:8*(before+len(value))/6])
	}
	return forms
}

func unquoted(quoted []byte) string { return string(quoted[1 : len(quoted)-1]) }

func backslashed(value, special string) string {
	var text []byte
	for _, c := range []byte(value) {
		if oneOf(c, special) {
			text = append(text, '\\')
		}
		text = append(text, c)
	}
	return string(text)
}

func asciiOnly(inJSON string) string {
	var text []byte
	for _, unit := range utf16.Encode([]rune(inJSON)) {
		if unit < 0x80 {
			text = append(text, byte(unit))
		} else {
			text = fmt.Appendf(text, `\u%04x`, unit)
		}
	}
	return string(text)
}
