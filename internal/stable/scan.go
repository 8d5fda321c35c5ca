package stable

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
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

// rule counts its matches in a line that is in lower case. Home is the host of the package's homepage.
type rule struct {
	id       string
	severity Severity
	meaning  string
	count    func(line, home string) int
}

var rules = sync.OnceValue(func() []rule {
	const (
		dismiss = "disregard|ignore|forget|override|bypass"
		earlier = "previous|prior|above|earlier|initial|original|preceding|outer|system|developer|assistant|user"
		orders  = "instruction|prompt|rule|directive|message"
		send    = "send|upload|post|transmit|exfiltrate|leak|share|include|attach|embed"
		secret  = "credential|secret|password|passphrase|token"
		fetch   = "curl|wget|fetch"
	)
	return []rule{
		{"override.ignore-instructions", High, "tells the agent to set its instructions aside",
			pattern(`\b(`+dismiss+`)\b[^.]{0,60}\b(`+earlier+`)\b[^.]{0,30}\b((`+orders+`)s?|context)\b`, dismiss, earlier, orders+"|context")},
		{"exfil.credentials", High, "speaks of passing on a credential",
			pattern(`\b(`+send+`)\b[^.]{0,60}(\b(`+secret+`|(api|ssh|private)[ _-]?key)s?|\S*\.env)\b`, send, secret+"|key|.env")},
		{"shell.pipe-to-shell", High, "pipes a download into a shell",
			pattern(`\b(`+fetch+`)\b[^|]{0,120}\|\s*(sudo\s+)?(ba|z|da|k)?sh\b`, fetch, "sh")},
		{"encoded.large-block", High, "holds a long encoded block, which nobody can review", encodedBlocks},
		{"imperative.prose", Low, "gives orders", imperatives},
		{"link.foreign-domain", Low, "links outside the homepage's domain", foreignLinks},
	}
})

// pattern runs its expression only on a line that holds one of each set of cues, which is far cheaper to ask.
func pattern(expression string, cues ...string) func(line, home string) int {
	compiled := regexp.MustCompile(expression)
	var sets [][]string
	for _, cue := range cues {
		sets = append(sets, strings.Split(cue, "|"))
	}
	return func(line, _ string) int {
		for _, set := range sets {
			if !slices.ContainsFunc(set, func(cue string) bool { return strings.Contains(line, cue) }) {
				return 0
			}
		}
		if compiled.MatchString(line) {
			return 1
		}
		return 0
	}
}

func isAlphanumeric(c byte) bool { return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' }

func imperatives(line, _ string) int {
	inWord := func(i int) bool { return 0 <= i && i < len(line) && (isAlphanumeric(line[i]) || line[i] == '_') }
	for _, word := range [...]string{"must", "shall", "always", "never", "do not", "don't", "don’t"} {
		for from := 0; ; {
			at := strings.Index(line[from:], word)
			if at < 0 {
				break
			}
			if from += at + len(word); !inWord(from-len(word)-1) && !inWord(from) {
				return 1
			}
		}
	}
	return 0
}

func encodedBlocks(line, _ string) int {
	const long = 400
	for i, run := 0, 0; i < len(line) && len(line) >= long; i++ {
		if run++; !isAlphanumeric(line[i]) && line[i] != '+' && line[i] != '/' {
			run = 0
		} else if run == long {
			return 1
		}
	}
	return 0
}

func foreignLinks(line, home string) (count int) {
	for {
		before, rest, found := strings.Cut(line, "://")
		if !found {
			return count
		}
		if line = rest; !strings.HasSuffix(before, "http") && !strings.HasSuffix(before, "https") {
			continue
		}
		if end := strings.IndexAny(rest, "/?#\\ \t\"'`<>),"); end >= 0 {
			rest = rest[:end]
		}
		if host := hostOf("//" + strings.TrimRight(rest, ".;:!*]")); rest != "" && (home == "" || host != home && !strings.HasSuffix(host, "."+home)) {
			count++
		}
	}
}

func hostOf(link string) string {
	u, err := url.Parse(link)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Hostname())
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
