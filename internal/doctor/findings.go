package doctor

import (
	"fmt"
	"strings"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
)

// findings gathers what one check finds. With none, the check passes.
type findings struct {
	name           string
	status         api.CheckStatus
	details, hints []string
}

func (f *findings) add(status api.CheckStatus, detail, hint string) {
	if f.status != api.CheckError && (status != api.CheckOK || f.status == "") {
		f.status = status
	}
	f.details, f.hints = append(f.details, detail), append(f.hints, hint)
}

func (f *findings) warn(detail, hint string) { f.add(api.CheckWarn, detail, hint) }
func (f *findings) fail(detail, hint string) { f.add(api.CheckError, detail, hint) }

func (f *findings) failWith(err error) {
	failure := problem.From(err)
	f.fail(failure.Message, failure.Hint)
}

// pass is the verdict if nothing was found.
func (f *findings) pass(detail string) {
	if f.status == "" {
		f.add(api.CheckOK, detail, "")
	}
}

func (f *findings) row() api.Check {
	return api.Check{Name: f.name, Status: f.status, Detail: distinctLines(f.details), Hint: distinctLines(f.hints)}
}

func distinctLines(texts []string) string {
	var lines []string
	said := map[string]bool{"": true}
	for _, text := range texts {
		if !said[text] {
			said[text], lines = true, append(lines, text)
		}
	}
	return strings.Join(lines, "\n")
}

// merged makes one row of those with the same name, which is their key in JSON.
func merged(rows []api.Check) (out []api.Check) {
	var all []*findings
	named := map[string]*findings{}
	for _, row := range rows {
		if named[row.Name] == nil || row.Name == agentEnv {
			named[row.Name] = &findings{name: row.Name}
			all = append(all, named[row.Name])
		}
		named[row.Name].add(row.Status, row.Detail, row.Hint)
	}
	for _, f := range all {
		out = append(out, f.row())
	}
	return out
}

func names(harnesses []*config.Harness) (list []string) {
	for _, h := range harnesses {
		list = append(list, h.Name)
	}
	return list
}

// some names the first few.
func some(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func shellWord(word string) string { return config.ShellLine([]string{word}) }
