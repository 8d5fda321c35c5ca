package redact

import (
	"encoding/json"
	"fmt"
	"html"
	"net/url"
	"slices"
	"strings"
	"unicode/utf16"
)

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
	slices.Sort(all)
	return slices.Compact(all)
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
