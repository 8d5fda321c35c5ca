package cli

import (
	"context"
	"os"
	"strings"

	"harness/internal/api"
	"harness/internal/config"
)

// project names the project around the working directory, or is empty. Another host is in none.
func (a *app) project() (string, error) {
	if a.hostFlag != "" {
		return "", nil
	}
	file, err := a.projectFile()
	if err != nil || file == "" {
		return "", err
	}
	return config.ProjectName(file)
}

func (a *app) projectFile() (string, error) {
	global, err := a.configFile()
	if err != nil {
		return "", err
	}
	cwd, err := os.Getwd()
	if err != nil {
		return "", nil // a directory that was deleted is in no project
	}
	layout, err := a.layout()
	file, _ := config.FindProject(cwd, layout, global)
	return file, err
}

// qualify turns a name as typed into the daemon's. Inside a project a bare name is one of its
// members, or a scratchpad; a leading slash names a global harness from anywhere.
func (a *app) qualify(ctx context.Context, name string) (string, error) {
	if strings.Contains(name, "/") {
		return strings.TrimPrefix(name, "/"), nil
	}
	project, err := a.project()
	if err != nil || project == "" {
		return name, err
	}
	member := project + "/" + name
	if strings.LastIndexByte(name, '-') == len(name)-len("-x4yx") {
		// If the daemon cannot be asked, the verb's own call says why.
		found, _ := call(ctx, a, api.List, api.ListRequest{Names: []string{member, name}, Brief: true})
		if len(found) == 1 && found[0].Scratch {
			return name, nil
		}
	}
	return member, nil
}

// typedName is the inverse of qualify.
func typedName(h *api.Harness, project string) string {
	if project != "" && !h.Scratch && !strings.Contains(h.Name, "/") {
		return "/" + h.Name
	}
	return strings.TrimPrefix(h.Name, project+"/")
}

func (a *app) qualifyAll(ctx context.Context, typed []string) (names []string, err error) {
	names = make([]string, len(typed))
	for i := 0; i < len(typed) && err == nil; i++ {
		names[i], err = a.qualify(ctx, typed[i])
	}
	return names, err
}

// commandName is what to type here for h, for a hint.
func (a *app) commandName(h *api.Harness) string {
	project, _ := a.project() // the full name will do
	return typedName(h, project)
}
