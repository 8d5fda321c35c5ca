package tomldoc

import "strings"

// Excerpt blanks each section of text, from one header to the next, that has no entry which is wanted. Lines keep
// their numbers. The last section always stays, because that is where a stray quote or bracket would end.
func Excerpt(text string, wanted func(Entry) bool) string {
	var kept strings.Builder
	start, keep := 0, false
	for e := range Scan(text) {
		if e.Header {
			if section := text[start:e.Start]; keep {
				kept.WriteString(section)
			} else {
				kept.WriteString(strings.Repeat("\n", strings.Count(section, "\n")))
			}
			start, keep = e.Start, false
		}
		keep = keep || wanted(e)
	}
	return kept.String() + text[start:]
}

// Peek reads one string of a top-level table without parsing the rest, also from text that is broken elsewhere.
func Peek(text, table, key string) string {
	first := strings.Index(text, key)
	if first < 0 {
		return ""
	}
	// With no multi-line string before it, a line that looks like the header is the header.
	if at := strings.Index(text[:first], "["+table+"]"); at > 0 && text[at-1] == '\n' && !strings.Contains(text[:at], `"""`) && !strings.Contains(text[:at], "'''") {
		text = text[at:]
	}
	inTable := false
	for e := range Scan(text) {
		if len(e.Path) == 2 && e.Path[0] == table && e.Path[1] == key {
			return stringValue(text[e.ValueStart:e.ValueEnd])
		}
		if inTable && e.Header {
			break
		}
		inTable = inTable || e.Header && len(e.Path) == 1 && e.Path[0] == table
	}
	return ""
}

// stringValue is empty for a value that is not a string.
func stringValue(written string) string {
	root, _ := Parse("v = " + written) // no root has no value
	if n := root.Get("v"); n != nil && n.Type == String {
		return n.Text
	}
	return ""
}
