package edit

import (
	"fmt"
	"slices"
	"strings"

	"harness/internal/config"
	"harness/internal/config/tomldoc"
	"harness/internal/problem"
)

// Set gives a key its value: in place if the key is there, else at the end of its table, which is made if need be.
func (f *File) Set(table []string, key string, value Value) error {
	table = f.resolve(table)
	return f.apply(set(f.text, table, key, value.literal), append(table, key))
}

// Unset removes a key, with the comment on its line. A key that is absent is no error.
func (f *File) Unset(table []string, key string) error {
	return f.RemoveTable(append(slices.Clip(table), key))
}

// RemoveTable removes a table and those under it. Comments above its header and below its last key stay.
func (f *File) RemoveTable(table []string) error {
	table = f.resolve(table)
	return f.apply(remove(f.text, table), table)
}

// resolve finds [harness.NAME] where it is written as a bare [NAME].
func (f *File) resolve(table []string) []string {
	if len(table) > 1 && table[0] == "harness" && !config.IsTableName(table[1]) && f.root.Get(table[1]) != nil {
		table = table[1:]
	}
	return slices.Clip(table)
}

func (f *File) apply(text string, path []string) error {
	root, syntax := tomldoc.Parse(text)
	if syntax != nil {
		return problem.Newf(config.ErrorCode, "cannot change %s in %s: %s", tomldoc.JoinPath(path...), f.path, syntax.Message).Fix("edit the file by hand")
	}
	f.text, f.root = text, root
	return nil
}

func scan(text string) (entries []tomldoc.Entry) {
	for e := range tomldoc.Scan(text) {
		e.Path = slices.Clone(e.Path)
		entries = append(entries, e)
	}
	return entries
}

func under(path, prefix []string) bool {
	return len(path) >= len(prefix) && slices.Equal(path[:len(prefix)], prefix)
}

func set(text string, table []string, key, value string) string {
	path := append(table, key)
	for e := range tomldoc.Scan(text) {
		if !e.Header && slices.Equal(e.Path, path) {
			return text[:e.ValueStart] + value + text[e.ValueEnd:]
		}
	}
	text = remove(text, path) // it may be a table of its own
	entries := scan(text)
	pair := func(depth int) string { return tomldoc.JoinPath(path[depth:]...) + " = " + value }

	// The innermost inline table comes first.
	for _, e := range entries {
		if !e.Header && under(table, e.Path) && text[e.ValueStart] == '{' {
			return addInline(text, e, entries, pair(len(e.Path)))
		}
	}
	for _, e := range slices.Backward(entries) {
		depth := len(e.Path) - e.Own // of the header that a pair is under
		if e.Header {
			depth = e.Own
		}
		if !e.Inline && under(e.Path, table) && depth <= len(table) {
			line := strings.TrimPrefix(text[e.Start:e.End], "\uFEFF")
			return addLines(text, e.End, line[:len(line)-len(strings.TrimLeft(line, " \t"))]+pair(depth))
		}
	}
	return addTable(text, entries, table, pair(len(table)))
}

func addInline(text string, table tomldoc.Entry, entries []tomldoc.Entry, pair string) string {
	at, separator := table.ValueStart+1, ""
	for _, e := range entries {
		if e.Start > table.ValueStart && e.End < table.ValueEnd {
			at, separator = max(at, e.End), ", "
		}
	}
	return text[:at] + separator + pair + text[at:]
}

// addTable puts a sub-table after its harness, and any other table at the end.
func addTable(text string, entries []tomldoc.Entry, table []string, pair string) string {
	if len(table) == 0 {
		return addLines(text, len(text)-len(strings.TrimPrefix(text, "\uFEFF")), pair)
	}
	parent := table[:len(table)-1]
	at, inParent := len(text), false
	for _, e := range entries {
		if e.Header {
			inParent = under(e.Path, parent) && (len(parent) > 1 || len(parent) == 1 && !config.IsTableName(parent[0]))
		}
		if inParent && !e.Inline {
			at = e.End
		}
	}
	lines := []string{"", fmt.Sprintf("[%s]", tomldoc.JoinPath(table...)), pair}
	if strings.TrimPrefix(text[:at], "\uFEFF") == "" {
		lines = lines[1:]
	}
	return addLines(text, at, lines...)
}

// addLines inserts at the start of a line, or at the end of the text, with the file's own line ending.
func addLines(text string, at int, lines ...string) string {
	ending := "\n"
	if strings.Contains(text, "\r\n") {
		ending = "\r\n"
	}
	added := strings.Join(lines, ending) + ending
	if before := strings.TrimPrefix(text[:at], "\uFEFF"); before != "" && !strings.HasSuffix(before, "\n") {
		added = ending + added
	}
	return text[:at] + added + text[at:]
}

// remove cuts everything at or under path, one stretch of text at a time.
func remove(text string, path []string) string {
	for {
		entries := scan(text)
		at := -1
		for i, e := range entries {
			// An inline table's own entry follows those inside it, and takes them along.
			if under(e.Path, path) && (at < 0 || e.Start <= entries[at].Start) {
				at = i
			}
		}
		if at < 0 {
			return text
		}
		start, end := entries[at].Start, entries[at].End
		switch {
		case entries[at].Inline:
			start, end = withComma(text, start, end)
		case entries[at].Header:
			for i := at + 1; i < len(entries) && !entries[i].Header; i++ {
				end = entries[i].End
			}
			start, end = withBlankLine(text, start, end)
		}
		text = text[:start] + text[end:]
	}
}

// withComma widens an inline entry to take one of the commas beside it.
func withComma(text string, start, end int) (int, int) {
	if rest, ok := strings.CutPrefix(strings.TrimLeft(text[end:], " \t\r\n"), ","); ok {
		return start, len(text) - len(strings.TrimLeft(rest, " \t"))
	}
	if before, ok := strings.CutSuffix(strings.TrimRight(text[:start], " \t"), ","); ok {
		return len(before), end
	}
	return start, end
}

// withBlankLine widens a table to take the blank line that set it apart.
func withBlankLine(text string, start, end int) (int, int) {
	for _, ending := range []string{"\r\n", "\n"} {
		apart := end == len(text) || strings.HasPrefix(text[end:], ending)
		if apart && strings.HasSuffix(text[:start], "\n"+ending) {
			return start - len(ending), end
		}
		if start == 0 && strings.HasPrefix(text[end:], ending) {
			return start, end + len(ending)
		}
	}
	return start, end
}
