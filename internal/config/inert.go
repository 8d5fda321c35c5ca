package config

import (
	"strings"
	"time"

	"harness/internal/config/keys"
	"harness/internal/config/tomldoc"
)

// These tables are for features of stump-wtf/harness that this one lacks. They are checked, and then ignored.

const noEffect = "No effect."

type mergeTrain struct {
	Enabled        bool          `json:"enabled" doc:"No effect."`
	Mode           string        `json:"mode" enum:"report merge" doc:"No effect."`
	Repos          []string      `json:"repos" is:"entries,word" doc:"No effect."`
	BaseBranch     string        `json:"base_branch" doc:"No effect."`
	PollInterval   time.Duration `json:"poll_interval" min:"5s" doc:"No effect."`
	CITimeout      time.Duration `json:"ci_timeout" min:"0" doc:"No effect."`
	FlakeCoolDown  time.Duration `json:"flake_cool_down" min:"0" doc:"No effect."`
	Batch          int           `json:"batch" min:"0" doc:"No effect."`
	ForgeBaseURL   string        `json:"forge_base_url" is:"url" doc:"No effect."`
	ForgeTokenEnv  string        `json:"forge_token_env" doc:"No effect."`
	GitHubBaseURL  string        `json:"github_base_url" is:"url" doc:"No effect."`
	GitHubTokenEnv string        `json:"github_token_env" doc:"No effect."`
	GitHubCIGate   string        `json:"github_ci_gate" enum:"draft-pr train-push" doc:"No effect."`
}

type modelAPI struct {
	BaseURL        string `json:"base_url" is:"required,filled,url" doc:"No effect."`
	EnvFile        string `json:"env_file" is:"path" doc:"No effect."`
	APIKey         Secret `json:"api_key" doc:"No effect."`
	ChatModel      string `json:"chat_model" doc:"No effect."`
	UtilityModel   string `json:"utility_model" doc:"No effect."`
	EmbeddingModel string `json:"embedding_model" doc:"No effect."`
}

type skills struct {
	SummaryMaxChars  int `json:"summary_max_chars" min:"200" max:"5000" doc:"No effect."`
	RetireGraceDays  int `json:"retire_grace_days" default:"30" min:"0" doc:"No effect."`
	RetireWindowDays int `json:"retire_window_days" default:"60" min:"0" doc:"No effect."`
}

type skillRepo struct {
	Remote  string   `json:"remote" is:"required,filled" doc:"No effect."`
	Path    string   `json:"path" doc:"No effect."`
	ServeTo []string `json:"serve_to" is:"filled" doc:"No effect."`
	Public  bool     `json:"public" doc:"No effect."`
}

func decodeInert[T any](ld *loader, n *tomldoc.Node) T {
	table := keys.Defaults[T]()
	keys.Decode(&ld.Decoder, n, &table)
	ld.warn(n, "has no effect: harness does not have this feature", "remove the table")
	return table
}

func loadInert[T any](ld *loader, n *tomldoc.Node) { decodeInert[T](ld, n) }

func (ld *loader) loadModelAPI(n *tomldoc.Node) {
	api := decodeInert[modelAPI](ld, n)
	if _, ok := variableName(api.APIKey.Reveal()); !ok || api.EnvFile == "" {
		ld.refuse(n, `must be exactly "${NAME}", a variable of env_file`, "keep the value in env_file", "api_key")
	}
	ld.config.private = append(ld.config.private, api.EnvFile)
}

func (ld *loader) loadSkills(n *tomldoc.Node) {
	if s := decodeInert[skills](ld, n); s.RetireWindowDays < s.RetireGraceDays {
		ld.fail(at(n, "retire_window_days"), "retire_window_days is less than retire_grace_days", "change one of them")
	}
}

func (ld *loader) loadSkillRepo(n *tomldoc.Node) {
	if loadInert[skillRepo](ld, n); strings.ContainsAny(n.Key, "/.") {
		ld.fail(n, "is not a valid name", "use no slash or dot")
	}
}
