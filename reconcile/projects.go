package reconcile

import (
	"context"
	"slices"

	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/problem"
)

func (f *Fleet) project(name string) *config.Project {
	if i := slices.IndexFunc(f.projects, func(p *config.Project) bool { return p.Name == name }); i >= 0 {
		return f.projects[i]
	}
	return nil
}

func (f *Fleet) membersOf(project string) []*member {
	return slices.DeleteFunc(slices.Clone(f.order), func(m *member) bool { return m.Scope != scopeProject || m.def.Project != project })
}

// Up registers a project's harnesses, or brings them in line with its file.
func (f *Fleet) Up(ctx context.Context, in api.UpRequest) (api.ProjectUp, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	global := f.config
	var project *config.Project
	var err error
	f.unlocked(func() { project, err = global.LoadProject(in.File, f.Layout) })
	if err != nil {
		refusal := problem.From(err)
		refusal.Code = api.CodeInvalidProject
		return api.ProjectUp{}, refusal
	}
	rename := "give it another name: [project] name = \"...\" in " + project.File
	switch old := f.project(project.Name); {
	case f.closing:
		return api.ProjectUp{}, errClosing
	case f.config.Harness(project.Name) != nil:
		return api.ProjectUp{}, problem.Newf(api.CodeProjectCollision, "project %q has the name of a global harness", project.Name).Fix(rename)
	case old != nil && old.Root != project.Root:
		return api.ProjectUp{}, problem.Newf(api.CodeProjectCollision, "project %q is already up from %s", project.Name, old.Root).
			Fix(rename + ", or take the other down: harness down " + project.Name)
	}
	err = f.setProject(ctx, project)
	up := slices.DeleteFunc(f.membersOf(project.Name), func(m *member) bool { return m.removing })
	return api.ProjectUp{Project: project.Name, Harnesses: f.views(up, false)}, err
}

// setProject replaces a project's members and waits for that. A project with none is forgotten.
func (f *Fleet) setProject(ctx context.Context, project *config.Project) error {
	switch i := slices.Index(f.projects, f.project(project.Name)); {
	case i >= 0 && len(project.Harnesses) == 0:
		f.projects = slices.Delete(f.projects, i, i+1)
	case i >= 0:
		f.projects[i] = project
	case len(project.Harnesses) > 0:
		f.projects = append(f.projects, project)
	}
	f.replaceMembers(project.Harnesses, scopeProject, func(m *member) bool { return m.Scope == scopeProject && m.def.Project == project.Name })
	members := f.membersOf(project.Name)
	for _, m := range members {
		f.touch(m)
	}
	return f.awaitApplied(ctx, members)
}

// Down stops and forgets a project.
func (f *Fleet) Down(ctx context.Context, in api.NameRequest) (api.ProjectDown, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	project := f.project(in.Name)
	if project == nil {
		return api.ProjectDown{}, problem.Newf(api.CodeUnknownProject, "no project named %q is up", in.Name).Fix("see what there is: harness list")
	}
	down := api.ProjectDown{Project: in.Name}
	for _, def := range project.Harnesses {
		down.Removed = append(down.Removed, def.Name)
	}
	return down, f.setProject(ctx, &config.Project{Name: in.Name})
}

// Remove stops and forgets one scratchpad or project member.
func (f *Fleet) Remove(ctx context.Context, in api.NameRequest) (api.Removed, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	m, err := f.find(in.Name)
	if err != nil {
		refusal := problem.From(err)
		refusal.Code = api.CodeNotRemovable
		return api.Removed{}, refusal
	}
	removed := api.Removed{Name: m.name, Project: m.def.Project}
	switch m.Scope {
	case scopeGlobal:
		return removed, problem.New(api.CodeNotRemovable, m.name+" is declared in "+m.def.File).
			Fix("delete its table there, or just stop it: harness stop " + m.name)
	case scopeProject:
		rest := *f.project(m.def.Project)
		rest.Harnesses = slices.DeleteFunc(slices.Clone(rest.Harnesses), func(def *config.Harness) bool { return def.Name == m.name })
		return removed, f.setProject(ctx, &rest)
	}
	f.remove(m)
	f.touch(m)
	return removed, f.awaitApplied(ctx, []*member{m})
}
