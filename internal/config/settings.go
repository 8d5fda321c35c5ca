package config

import (
	"cmp"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
	"harness/internal/paths"
	"harness/internal/problem"
)

// Settings are the process's own: each from its flag, else its variable, else the file, else its default.
type Settings struct {
	Config string // the global file
	JSON   bool
	Daemon
	Server Server    // with the flags for SSH and webhooks applied
	List   []Setting // each of them, for display
}

// Setting is one value and where it came from.
type Setting struct {
	Key    string `json:"key,omitempty"` // as "daemon.socket"; empty for those that no file can set
	Flag   string `json:"flag,omitempty"`
	Env    string `json:"env"`
	Doc    string `json:"-"`
	Bool   bool   `json:"-"`
	Value  string `json:"value"`
	Source Source `json:"source"`
}

// Name is the flag's name, also for a setting that has no flag.
func (s Setting) Name() string {
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(s.Env, envPrefix)), "_", "-")
}

// Source is where a setting came from.
type Source string

// The sources, strongest first.
const (
	FromFlag    Source = "flag"
	FromEnv     Source = "env"
	FromFile    Source = "file"
	FromDefault Source = "default"
)

const envPrefix = "HARNESS_"

// TypedVariable lists, joined by commas, the flags that reached a daemon in the background as variables.
const TypedVariable = envPrefix + "TYPED_FLAGS"

// Source says where the setting with this key or flag name came from.
func (s Settings) Source(name string) Source {
	for _, setting := range s.List {
		if setting.Key == name || setting.Name() == name {
			return setting.Source
		}
	}
	return FromDefault
}

// invocation holds the settings that no file can.
type invocation struct {
	Config string `json:"config" env:"CONFIG" flag:"config" doc:"The global harness.toml."`
	JSON   bool   `json:"json" env:"JSON" flag:"json" doc:"Print JSON."`
}

// ConfigPath is the global file's absolute path. Flags holds those that were typed, by name with no dashes.
func ConfigPath(flags map[string]string, getenv func(string) string, l paths.Layout) string {
	path := cmp.Or(flags["config"], getenv(envPrefix+"CONFIG"), l.ConfigFile())
	if strings.HasPrefix(path, "~/") {
		return filepath.Join(l.Home, path[1:])
	}
	if absolute, err := filepath.Abs(path); err == nil {
		return absolute
	}
	return path
}

// ResolveSettings applies the precedence. Flags holds those that were typed, by name with no dashes. File may be nil.
func ResolveSettings(flags map[string]string, getenv func(string) string, file *Config, l paths.Layout) (Settings, error) {
	if file == nil {
		file = defaultConfig(l)
	}
	s := Settings{Daemon: file.Daemon, Server: file.Server}
	s.Socket = cmp.Or(s.Socket, l.Socket)
	own := invocation{Config: l.ConfigFile()}
	for _, table := range []struct {
		prefix string
		value  reflect.Value
	}{{"", reflect.ValueOf(&own)}, {"daemon.", reflect.ValueOf(&s.Daemon)}, {"server.", reflect.ValueOf(&s.Server)}} {
		for _, k := range keys.Of(table.value.Type().Elem()) {
			if k.Env == "" {
				continue
			}
			setting := Setting{Flag: k.Flag, Env: envPrefix + k.Env, Doc: k.Doc, Bool: k.Form == keys.Bool, Source: FromDefault}
			if table.prefix != "" {
				setting.Key = table.prefix + k.Name
			}
			if slices.Contains(file.Declared, setting.Key) {
				setting.Source = FromFile
			}
			field := k.In(table.value.Elem())
			if err := setting.override(&k, field, flags, getenv); err != nil {
				return Settings{}, err
			}
			if setting.Source == FromEnv && slices.Contains(strings.Split(getenv(TypedVariable), ","), setting.Name()) {
				setting.Source = FromFlag
			}
			setting.Value = k.Format(field)
			s.List = append(s.List, setting)
		}
	}
	s.Config, s.JSON = ConfigPath(flags, getenv, l), own.JSON
	s.Socket = cmp.Or(s.Socket, l.Socket)
	if file.Path != "" && s.Server.Enabled && !s.Server.HasKeys() {
		return Settings{}, problem.New("invalid_setting", "SSH is on, and no key could log in").Fix(addKeys)
	}
	return s, nil
}

func (s *Setting) override(k *keys.Key, field reflect.Value, flags map[string]string, getenv func(string) string) error {
	text, typed := flags[k.Flag]
	origin := "--" + k.Flag
	if typed && k.Flag != "" {
		s.Source = FromFlag
	} else if text, origin = getenv(s.Env), s.Env; text != "" {
		s.Source = FromEnv
	} else {
		return nil
	}
	if k.Is("absolute") && s.Source == FromFlag && text != "" && text[0] != '~' {
		text, _ = filepath.Abs(text) // a shell user means the current directory; a failure leaves "", the default
	}
	if err := k.Set(field, text); err != nil {
		fault := keys.Explain(nil, err)
		return problem.Newf("invalid_setting", "%s: %s", origin, fault.Message).Fix(cmp.Or(fault.Hint, "correct "+origin+", or leave it out"))
	}
	return nil
}

// SocketPath is the control socket for a client. It reads only the one key, so that verbs stay quick with
// a huge file and still find the daemon with a broken one.
func SocketPath(flags map[string]string, getenv func(string) string, l paths.Layout) (string, error) {
	var path string
	socket := keys.Named(reflect.TypeFor[Daemon](), "socket")
	setting := Setting{Env: envPrefix + socket.Env}
	if err := setting.override(socket, reflect.ValueOf(&path).Elem(), flags, getenv); err != nil || path != "" {
		return path, err
	}
	text, _ := ReadText(ConfigPath(flags, getenv, l)) // a file that cannot be read names no socket
	if path = tomldoc.Peek(text, "daemon", socket.Name); filepath.IsAbs(path) {
		return path, nil
	}
	return l.Socket, nil
}
