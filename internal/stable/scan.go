package stable

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"

	"harness/internal/config/manifest"
	"harness/internal/config/tomldoc"
)

// ScannerVersion names the set of rules, in each pin's record.
const ScannerVersion = "2"

// Caveat ends every output that has findings.
const Caveat = "The scan only matches patterns: a clean scan proves nothing."

// maxRepeats is the most findings of one id in one file.
const maxRepeats = 100

// Severity says whether a finding blocks an install.
type Severity string

// The severities.
const (
	High Severity = "high"
	Low  Severity = "low"
)

// Finding is a place that deserves a look. It never quotes the text, which may be written to sway its reader.
type Finding struct {
	File     string   `json:"file" toml:"file"`
	Line     int      `json:"line,omitempty" toml:"line,omitzero"`
	ID       string   `json:"id" toml:"id"`
	Severity Severity `json:"severity" toml:"severity"`
	Meaning  string   `json:"message" toml:"-"`
	New      bool     `json:"new,omitempty" toml:"-"` // in an upgrade

	text string
}

// Position is FILE:LINE, or the file alone.
func (f Finding) Position() string { return position(f.File, f.Line) }

func (f Finding) String() string { return f.Position() + ": " + f.ID }

func position(file string, line int) string {
	if line == 0 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, line)
}

// scans reports whether the scan covers a file.
func (p *Package) scans(file string) bool {
	if extension := strings.ToLower(path.Ext(file)); file == manifest.File || extension == ".md" || extension == ".txt" {
		return true
	}
	if p.Manifest == nil {
		return false
	}
	h := p.Manifest.Harness
	return file == path.Clean(h.PromptFile) || file == path.Clean(h.PromptTemplateFile) || file == path.Clean(h.SystemPromptFile)
}

func (p *Package) paths() []string { return slices.Sorted(maps.Keys(p.files)) }

// Scan lists the findings by file, then line.
func (p *Package) Scan() []Finding {
	s := scanner{home: hostOf(tomldoc.Peek(p.text(manifest.File), "package", "homepage")), findings: []Finding{}}
	for _, file := range p.paths() {
		if !p.scans(file) {
			continue
		}
		s.file, s.repeats = file, make([]int, len(rules()))
		number := 0
		for line := range strings.Lines(p.text(file)) {
			number++
			s.line(number, line)
		}
		if m := p.Manifest; m != nil && file == manifest.File {
			s.escaped(m.Root, m.Text)
		}
	}
	if m := p.Manifest; m != nil && m.Package.License == "" {
		s.findings = append(s.findings, Finding{File: manifest.File, Line: m.Root.Get("package").Line, ID: "package.no-license", Severity: Low, Meaning: "names no license"})
	}
	if !p.has(readme) {
		s.findings = append(s.findings, Finding{File: readme, ID: "package.no-readme", Severity: Low, Meaning: "is missing"})
	}
	slices.SortStableFunc(s.findings, func(a, b Finding) int { return cmp.Or(strings.Compare(a.File, b.File), a.Line-b.Line) })
	return s.findings
}

type scanner struct {
	home, file string
	repeats    []int // in this file, by rule
	findings   []Finding
}

func (s *scanner) line(number int, text string) {
	text = strings.TrimSpace(text)
	lower := strings.ToLower(text)
	read := strings.Map(asRead, lower)
	for i, r := range rules() {
		count := r.count(lower, s.home)
		if count == 0 && read != lower {
			count = r.count(read, s.home)
		}
		for range min(count, maxRepeats-s.repeats[i]) {
			s.repeats[i]++
			s.findings = append(s.findings, Finding{File: s.file, Line: number, ID: r.id, Severity: r.severity, Meaning: r.meaning, text: text})
		}
	}
}

// asRead maps a character as a model takes it: an invisible one splits no word, and a tag is its ASCII twin.
func asRead(r rune) rune {
	const tags = 0xe0000
	switch {
	case r <= unicode.MaxASCII:
	case r >= tags+' ' && r <= tags+'~':
		return unicode.ToLower(r - tags)
	case unicode.Is(unicode.Cf, r):
		return -1
	}
	return r
}

// escaped scans the manifest's strings as the agent gets them, because TOML's escapes can spell a word.
func (s *scanner) escaped(n *tomldoc.Node, written string) {
	if !strings.Contains(written, `\`) {
		return
	}
	for _, item := range n.Items {
		s.escaped(item, written)
	}
	decoded := scanner{home: s.home, file: s.file, repeats: s.repeats}
	for line := range strings.Lines(n.Text) {
		decoded.line(n.Line, line)
	}
	for _, f := range decoded.findings {
		seen := func(old Finding) bool {
			return old.File == f.File && old.ID == f.ID && (old.Line == f.Line || strings.Contains(old.text, f.text))
		}
		if f.Severity == High && !slices.ContainsFunc(s.findings, seen) {
			s.findings = append(s.findings, f)
		}
	}
}

// markNew marks each finding that the old version did not have. A line that only moved is not new.
func markNew(findings, old []Finding) {
	known := map[[3]string]bool{}
	for _, f := range old {
		known[[3]string{f.File, f.ID, f.text}] = true
	}
	for i, f := range findings {
		findings[i].New = f.New || !known[[3]string{f.File, f.ID, f.text}]
	}
}

func high(findings []Finding) []Finding {
	return slices.DeleteFunc(slices.Clone(findings), func(f Finding) bool { return f.Severity != High })
}
