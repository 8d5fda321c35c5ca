package agenttest

import (
	"fmt"
	"os"
	"path/filepath"

	"harness/internal/config"
)

// Setup is how a real agent reaches the mock model.
type Setup struct {
	Env   []string // NAME=value, HOME among them; add PATH and nothing else
	Model string   // for the model key, or --model
}

// Configure writes an agent's settings into a throw-away home directory. For claude-code to see a plan's
// limit, replace ANTHROPIC_API_KEY with CLAUDE_CODE_OAUTH_TOKEN.
func (m *Model) Configure(kind config.Kind, home string) (Setup, error) {
	var setup Setup
	files := map[string]string{}
	piModels := fmt.Sprintf(`{"providers":{"mock":{"baseUrl":%q,"api":"anthropic-messages","apiKey":"dummy","models":[{"id":"m1"}]}}}`, m.URL)
	switch kind {
	case config.KindClaudeCode:
		setup = Setup{[]string{"ANTHROPIC_BASE_URL=" + m.URL, "ANTHROPIC_API_KEY=dummy", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1"}, "claude-sonnet-4-5"}
		files[".claude.json"] = `{"hasCompletedOnboarding":true,"customApiKeyResponses":{"approved":["dummy"],"rejected":[]}}`
	case config.KindCodex:
		setup = Setup{[]string{"MOCK_KEY=dummy"}, "gpt-5.1-codex"}
		files[".codex/config.toml"] = fmt.Sprintf("model = %q\nmodel_provider = \"mock\"\n\n[model_providers.mock]\nname = \"mock\"\nbase_url = %q\nenv_key = \"MOCK_KEY\"\nwire_api = \"responses\"\n", setup.Model, m.URL+"/v1")
	case config.KindOpencode:
		setup = Setup{[]string{"OPENCODE_DISABLE_MODELS_FETCH=1"}, "anthropic/claude-sonnet-4-6"}
		files[".config/opencode/opencode.json"] = fmt.Sprintf(`{"model":%q,"provider":{"anthropic":{"options":{"baseURL":%q,"apiKey":"dummy"}}}}`, setup.Model, m.URL+"/v1")
	case config.KindCrush:
		setup = Setup{[]string{"CRUSH_DISABLE_PROVIDER_AUTO_UPDATE=1", "CRUSH_DISABLE_METRICS=1"}, "mock/m1"}
		files[".config/crush/crush.json"] = fmt.Sprintf(`{"options":{"disable_default_providers":true},"providers":{"mock":{"type":"anthropic","base_url":%q,"api_key":"dummy",`+
			`"models":[{"id":"m1","name":"m1","context_window":200000,"default_max_tokens":4096,"cost_per_1m_in":3,"cost_per_1m_out":15}]}},`+
			`"models":{"large":{"provider":"mock","model":"m1"},"small":{"provider":"mock","model":"m1"}}}`, m.URL)
	case config.KindPi:
		setup = Setup{[]string{"PI_OFFLINE=1"}, "mock/m1"}
		files[".pi/agent/models.json"] = piModels
	case config.KindOmp:
		setup = Setup{[]string{"PI_OFFLINE=1"}, "mock/m1"}
		files[".omp/agent/models.yml"] = piModels
		files[".omp/agent/config.yml"] = "startup:\n  setupWizard: false\n"
	case config.KindGemini:
		setup = Setup{[]string{"GEMINI_API_KEY=dummy", "GOOGLE_GEMINI_BASE_URL=" + m.URL}, "gemini-2.5-flash"}
		files[".gemini/settings.json"] = `{"security":{"auth":{"selectedType":"gemini-api-key"}},"privacy":{"usageStatisticsEnabled":false}}`
	default:
		return setup, fmt.Errorf("%s is not an agent", kind)
	}
	setup.Env = append(setup.Env, "HOME="+home)
	for name, content := range files {
		path := filepath.Join(home, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			return setup, err
		}
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			return setup, err
		}
	}
	return setup, nil
}
