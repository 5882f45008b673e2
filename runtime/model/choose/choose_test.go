package choose_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/swarmkit/swarmkit/runtime/model"
	"github.com/swarmkit/swarmkit/runtime/model/choose"
	"github.com/swarmkit/swarmkit/runtime/model/modeltest"
	"github.com/swarmkit/swarmkit/runtime/model/scripted"
	"github.com/swarmkit/swarmkit/runtime/workspace"
)

var (
	hello    = scripted.Script{{Text: "Hello."}}
	question = model.Request{Messages: []model.Message{{Role: model.User, Text: "Hi"}}}
)

// open chooses from a workspace.yaml, an agent's section and only these variables.
func open(t *testing.T, yaml string, agent workspace.Model, env ...string) (model.Provider, error) {
	for _, pair := range append(modeltest.NoEnv(), env...) {
		name, value, _ := strings.Cut(pair, "=")
		t.Setenv(name, value)
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		workspace.ConfigFile: "credentials: {key: {file: key.txt}}\n" + yaml,
		"key.txt":            modeltest.Key + "\n",
		"script.yaml":        "replies: [{text: Hello.}]",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
	}
	w, err := workspace.Load(dir)
	if err != nil {
		return nil, err
	}
	return choose.Provider(t.Context(), w, agent)
}

func answers(t *testing.T, want, yaml string, agent workspace.Model, env ...string) {
	t.Helper()
	provider, err := open(t, yaml, agent, env...)
	require.NoError(t, err)
	require.Equal(t, want, provider.Name()+"/"+provider.Model())
	response, err := provider.Generate(t.Context(), question, nil)
	require.NoError(t, err)
	require.Equal(t, "Hello.", response.Text)
}

var none workspace.Model

func TestEnvironment(t *testing.T) {
	claude, gpt, ollama := modeltest.Anthropic(t, hello), modeltest.OpenAI(t, hello), modeltest.Ollama(t, hello)
	answers(t, "anthropic/claude-sonnet-4-6", "", none, append(claude.Env(), "OLLAMA_HOST="+ollama.URL)...)
	answers(t, "openai/modeltest", "", none, append(gpt.Env(), "OLLAMA_HOST="+ollama.URL)...)
	answers(t, "openai/modeltest", "", none, "OPENAI_BASE_URL="+ollama.URL)
	answers(t, "ollama/modeltest", "", none, append(ollama.Env(), "ANTHROPIC_BASE_URL="+claude.URL)...)

	ollama.SetModels("small", "large")
	_, err := open(t, "", none, ollama.Env()...)
	require.ErrorContains(t, err, `["small" "large"]: set model.name`)
	answers(t, "ollama/large", "", none, append(ollama.Env(), "SWARMKIT_MODEL=large")...)
	answers(t, "ollama/small", "model: {name: small}", none, append(ollama.Env(), "SWARMKIT_MODEL=large")...)
	ollama.SetModels()
	_, err = open(t, "", none, ollama.Env()...)
	require.ErrorContains(t, err, "has no models")

	_, err = open(t, "", none)
	require.ErrorAs(t, err, new(*model.NotConfiguredError))
	require.ErrorContains(t, err, "OLLAMA_HOST")
}

func TestSectionAndOverride(t *testing.T) {
	claude, ollama := modeltest.Anthropic(t, hello), modeltest.Ollama(t, hello)
	yaml := "model: {provider: anthropic, name: big, api_key_ref: key, base_url: '" + claude.URL + "/'}"
	answers(t, "anthropic/big", yaml, none, ollama.Env()...)
	answers(t, "anthropic/small", yaml, workspace.Model{Name: "small"})
	answers(t, "ollama/modeltest", yaml, workspace.Model{Provider: "ollama", BaseURL: ollama.URL})
	require.Empty(t, ollama.Requests()[0].Header.Get("Authorization"))
	answers(t, "scripted/scripted", yaml, workspace.Model{Script: "script.yaml"})
	answers(t, "scripted/scripted", "model: {script: script.yaml}", workspace.Model{Name: "big"})
}

func TestKeyGoesOnlyWhereItWasMeantFor(t *testing.T) {
	for name, serve := range map[string]func(testing.TB, model.Provider) *modeltest.Server{"anthropic": modeltest.Anthropic, "openai": modeltest.OpenAI} {
		meant, other := serve(t, hello), serve(t, hello)
		section := func(url, more string) string {
			return "model: {provider: " + name + ", name: m, base_url: '" + url + "'" + more + "}"
		}
		keyless := func(yaml string, agent workspace.Model, env ...string) {
			provider, err := open(t, yaml, agent, env...)
			require.NoError(t, err)
			_, err = provider.Generate(t.Context(), question, nil)
			require.ErrorContains(t, err, "HTTP 401")
		}
		answers(t, name+"/m", section(meant.URL+"/", ""), none, meant.Env()...)
		keyless(section(other.URL, ""), none, meant.Env()...)
		keyless(section(other.URL, ""), none, strings.ToUpper(name)+"_API_KEY="+modeltest.Key)
		keyless(section(meant.URL, ", api_key_ref: key"), workspace.Model{BaseURL: other.URL})
		require.Len(t, other.Requests(), 3)
		for _, request := range other.Requests() {
			require.Empty(t, request.Header.Get("Authorization")+request.Header.Get("X-Api-Key"))
		}
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct{ yaml, env, want string }{
		{yaml: "model: {provider: antropic}", want: `model.provider is "antropic"`},
		{yaml: "model: {api_key: hunter2}", want: `workspace.yaml:2: unknown field "api_key"`},
		{yaml: "model: {provider: openai, api_key_ref: hunter2}", want: "model.api_key_ref: it names no entry"},
		{yaml: "model: {provider: openai, base_url: 'http://me:hunter2@gpu.test'}", want: "model.base_url must be"},
		{yaml: "model: {base_url: 'http://gpu.test'}", want: "need a provider"},
		{yaml: "model: {provider: scripted}", want: "go together"},
		{yaml: "model: {script: gone.yaml}", want: "model.script: open"},
		{yaml: "model: {provider: anthropic}", want: "set ANTHROPIC_API_KEY or model.api_key_ref"},
		{env: "OPENAI_BASE_URL=gpu.test", want: "OPENAI_BASE_URL must be"},
		{env: "OLLAMA_HOST=me:hunter2@gpu.test", want: "OLLAMA_HOST: it must be"},
	} {
		_, err := open(t, c.yaml, none, strings.Fields(c.env)...)
		require.ErrorContains(t, err, c.want)
		require.NotContains(t, err.Error(), "hunter2")
	}
}
