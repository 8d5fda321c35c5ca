package cli

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"

	"github.com/charmbracelet/x/ansi"

	"harness/internal/stable"
	"harness/internal/ui"
)

// How much of a README is shown without --readme-full.
const (
	readmeLines = 200
	readmeWidth = 2000
)

// sheet gathers cleaned lines for one write.
type sheet struct {
	strings.Builder
	theme *ui.Theme
}

func (s *sheet) line(spans ...ui.Span) { s.WriteString(s.theme.Line(spans...) + "\n") }

func (s *sheet) heading(text string) {
	s.line()
	s.line(ui.Strong.Of(text))
}

func (s *sheet) item(tone ui.Tone, text string) { s.line(tone.Of("  " + visible(text))) }

// quote shows a line of a package's own text behind a bar, where it cannot pass for a line of the report.
func (s *sheet) quote(tone ui.Tone, line string) {
	line = strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")
	s.line(ui.Faint.Of("  │ "), tone.Of(visible(line)))
}

// visible marks the characters that a model reads and a terminal does not show.
func visible(text string) string {
	return strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII && r != '\u200d' && unicode.Is(unicode.Cf, r) {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

func printReport(out *ui.Output, r *stable.Report, fullReadme bool) error {
	s := sheet{theme: out.Theme}
	s.line(ui.Strong.Of(r.Ref), ui.Faint.Of("@"+r.SHA))
	s.line(ui.Plain.Of("license: " + cmp.Or(r.Package.License, "none")))
	s.heading("Manifest")
	for line := range strings.Lines(r.Manifest) {
		s.quote(ui.Plain, line)
	}
	s.requests(r)
	s.environment(r)
	s.readme(r.Readme, fullReadme)
	for _, diff := range r.Diffs {
		s.diff(diff)
	}
	s.findings(r.Findings)
	s.heading("Files")
	for _, file := range r.Files {
		facts := ui.Count(file.Size, "byte")
		if !file.Scanned {
			facts += ", not scanned"
		}
		s.line(ui.Plain.Of("  "+visible(file.Path)), ui.Faint.Of(" ("+facts+")"))
	}
	s.line()
	for _, note := range r.Notes {
		s.line(ui.Warn.Of(note))
	}
	s.line(ui.Faint.Of(stable.Caveat))
	return out.Print(s.String())
}

func (s *sheet) requests(r *stable.Report) {
	s.heading("Requests")
	switch network := r.Requests.Network; {
	case network == nil:
		s.item(ui.Plain, "network: not stated, so it can reach the network")
	case *network:
		s.item(ui.Plain, "network: true")
	case r.Offline:
		s.item(ui.Good, "network: false, enforced: it runs in a sandbox with no network")
	default:
		s.item(ui.Warn, "network: false, NOT enforced: an agent needs its model's API, so only a command is cut off, unless its table sets sandbox.network")
	}
	if skills := r.Requests.SkillPaths; skills == nil {
		s.item(ui.Plain, "skill_paths: not requested")
	} else {
		s.item(ui.Plain, fmt.Sprintf("skill_paths: %t (no effect: agents find their own skills)", *skills))
	}
	s.item(ui.Plain, "mcp_allow: "+cmp.Or(strings.Join(r.Requests.MCPAllow, ", "), "not requested"))
	if r.WantsWrite() {
		s.item(ui.Bad, "write means that this harness can start, stop and restart its siblings")
	}
}

func (s *sheet) environment(r *stable.Report) {
	if s.heading("Environment"); len(r.Env) == 0 {
		s.item(ui.Plain, "none declared")
	}
	for _, v := range r.Env {
		s.item(ui.Plain, v.Name+" ("+stable.Need(v)+")"+strings.TrimSuffix(": "+v.Description, ": "))
	}
}

func (s *sheet) readme(text string, full bool) {
	if s.heading("README"); text == "" {
		s.item(ui.Plain, "none")
	}
	count, cut := 0, false
	for line := range strings.Lines(text) {
		if count++; count > readmeLines && !full {
			continue
		}
		// Line by line, or a sequence that never ends would hide the rest.
		if line = ansi.Strip(strings.TrimRight(line, "\r\n")); len(line) > readmeWidth && !full {
			line, cut = strings.ToValidUTF8(line[:readmeWidth], "")+"…", true
		}
		s.quote(ui.Plain, line)
	}
	if count > readmeLines && !full {
		s.item(ui.Faint, ui.Count(count-readmeLines, "more line")+": --readme-full shows all of it")
	} else if cut {
		s.item(ui.Faint, "long lines were cut: --readme-full shows all of it")
	}
}

func (s *sheet) diff(diff stable.Diff) {
	if s.heading("Changes since " + stable.Short(diff.From)); len(diff.Files) == 0 {
		s.item(ui.Plain, "no file of the package changed")
	}
	for _, value := range diff.Values {
		if value.Key == "package.license" {
			s.item(ui.Warn, value.String()+" (a terms change)")
		} else {
			s.item(ui.Plain, value.String())
		}
	}
	tones := map[byte]ui.Tone{'+': ui.Good, '-': ui.Bad, '@': ui.Faint}
	for _, file := range diff.Files {
		s.item(ui.Strong, file.Path+": "+file.Summary)
		for line := range strings.Lines(file.Unified) {
			s.quote(tones[line[0]], line)
		}
	}
}

func (s *sheet) findings(findings []stable.Finding) {
	if s.heading("Findings"); len(findings) == 0 {
		s.item(ui.Plain, "none")
	}
	for _, f := range findings {
		tone, mark := ui.Warn, ""
		if f.Severity == stable.High {
			tone = ui.Bad
		}
		if f.New {
			mark = " (new)"
		}
		s.line(tone.Of(fmt.Sprintf("  %-4s  ", f.Severity)), ui.Plain.Of(visible(f.String())), ui.Strong.Of(mark), ui.Faint.Of(" — "+f.Meaning))
	}
}
