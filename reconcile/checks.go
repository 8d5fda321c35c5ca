package reconcile

import (
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"harness/internal/agent"
	"harness/internal/api"
	"harness/internal/config"
	"harness/internal/launch"
	"harness/internal/problem"
)

// Checks looks for what would keep each harness from starting, in the environment that it would really get.
func (f *Fleet) Checks(ctx context.Context) []api.Check {
	f.mu.Lock()
	var checks []api.Check
	for _, key := range slices.Sorted(maps.Keys(f.troubles)) {
		checks = append(checks, f.troubles[key])
	}
	budget := f.config.Budget
	var members []member
	boxed := map[string]func() []string{}
	for _, m := range f.listed() {
		if m.durable() && m.def.Enqueue == "" {
			members = append(members, member{name: m.name, def: m.def})
		}
		if m.running() && m.def.Sandbox != nil && m.Run.Def.Sandbox != nil {
			pid, box := m.program().PID, f.serviceOf(m, &m.Main).Sandbox
			boxed[m.name] = func() []string { return launch.Exposed(pid, box) }
		}
	}
	f.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(boxed)) {
		if paths := boxed[name](); len(paths) > 0 {
			checks = append(checks, api.Check{
				Status: api.CheckError, Name: "hidden_files", Hint: "harness restart " + name,
				Detail: name + " can see what was made or replaced since its start: " + strings.Join(paths, ", "),
			})
		}
	}
	found := len(checks)
	for i := range members {
		m := &members[i]
		checks = append(checks, f.checkEnvironment(m.def)...)
		for _, err := range []error{agent.Enforceable(m.def, budget), f.Manager.Enforceable(ctx, f.serviceOf(m, &m.Main))} {
			if err != nil {
				checks = append(checks, failedCheck("enforcement", m.name, err))
			}
		}
	}
	if !slices.ContainsFunc(checks[found:], func(c api.Check) bool { return c.Name == "programs" }) {
		checks = append(checks, api.Check{Status: api.CheckOK, Name: "programs", Detail: "every harness's program and workdir is there"})
	}
	return checks
}

func failedCheck(check, harness string, err error) api.Check {
	explained := problem.From(err)
	return api.Check{Status: api.CheckError, Name: check, Detail: harness + ": " + explained.Message, Hint: explained.Hint}
}

func (f *Fleet) checkEnvironment(def *config.Harness) (checks []api.Check) {
	env := newEnvironment(f.Env)
	files, err := env.layer(def)
	if err != nil {
		return []api.Check{failedCheck("env_file", def.Name, err)}
	}
	for _, path := range files.Missing {
		checks = append(checks, api.Check{
			Status: api.CheckWarn, Name: "env_file", Detail: def.Name + ": " + path + " does not exist", Hint: "create it, or drop it from env_file",
		})
	}
	if err := checkProgram(def, env); err != nil {
		checks = append(checks, failedCheck("programs", def.Name, err))
	}
	if socket := env["SSH_AUTH_SOCK"]; socket != "" {
		if _, err := os.Stat(socket); err != nil {
			checks = append(checks, api.Check{
				Status: api.CheckWarn, Name: "ssh_auth_sock", Detail: def.Name + ": SSH_AUTH_SOCK names " + socket + ", which is gone",
				Hint: "run ssh-agent as a user service on a fixed path, and set SSH_AUTH_SOCK to it in env or env_file",
			})
		}
	}
	if len(def.PackageEnv) > 0 {
		checks = append(checks, checkPackageEnv(def.Name, f.packageEnv(def)))
	}
	return checks
}

// checkProgram finds the workdir, the program, and the interpreter that its first line asks env for.
func checkProgram(def *config.Harness, env environment) error {
	program := def.Adapter.Executable
	if def.Kind == config.KindCommand {
		program = def.Argv[0]
	}
	if def.WorkdirTemplated && strings.Contains(program, "/") {
		return nil // it may be made for each run
	}
	if !def.WorkdirTemplated {
		if err := checkWorkdir(def.Workdir); err != nil {
			return err
		}
	}
	path, err := LookPath(program, env["PATH"], def.Workdir)
	if err != nil {
		return err
	}
	return checkInterpreter(path, env["PATH"], def.Workdir)
}

func checkPackageEnv(name string, variables []api.PackageVariable) api.Check {
	check := api.Check{Status: api.CheckOK, Name: "agent_env", Detail: name + ": every variable is set"}
	var unset []string
	for _, v := range variables {
		switch {
		case v.Set:
			continue
		case v.Required:
			check.Status = api.CheckError
		case check.Status == api.CheckOK:
			check.Status = api.CheckWarn
		}
		unset = append(unset, strings.TrimSuffix(fmt.Sprintf("%s (%s)", v.Name, v.Description), " ()"))
	}
	if len(unset) > 0 {
		check.Detail, check.Hint = name+": unset: "+strings.Join(unset, ", "), "set them in the harness's env_file"
	}
	return check
}

// packageEnv says which of the variables that a package asks for the harness would have.
func (f *Fleet) packageEnv(def *config.Harness) (variables []api.PackageVariable) {
	if len(def.PackageEnv) == 0 {
		return nil
	}
	env := newEnvironment(f.Env)
	files, _ := env.layer(def) // an unreadable file sets nothing
	for _, asked := range def.PackageEnv {
		v := api.PackageVariable{Name: asked.Name, Set: env[asked.Name] != "", Required: asked.Required, Secret: asked.Secret, Description: asked.Description}
		if _, inFile := files.Vars[v.Name]; v.Set && inFile {
			v.From = "env_file"
		} else if v.Set {
			v.From = "environment"
		}
		variables = append(variables, v)
	}
	return variables
}
