package redact

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func newRedactor(t testing.TB, config Config) *Redactor {
	config.Key = []byte("test key")
	r, err := New(config)
	require.NoError(t, err)
	return r
}

// planted are texts with an invented secret between « and ». A ¦ keeps secret scanners off this file.
var planted = []string{
	"key «sk-¦abcdefghijklmnopqrstuvwx»",
	"Use api_key=«sk-¦fake-8Rn3Wy0McU5oSd9L».", "key «sk-¦ant-api03-Ab12Cd34Ef56Gh78» was refused",
	"id «AKIA¦Z7Q2M4X9B1C3D5E6» here", "aws_secret_access_key = «q8Zr/K7mdEnG+bPx1RfiCY0aB3cD4eF5gH6iJ7kL»",
	"«ghp_¦a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8»", "«github_pat_¦11AAbb22CC_ddEE33ffGG44»", "«xoxb-¦1234-5678-AbCdEfGh»",
	"«AIza¦SyA1b2C3d4E5f6G7h8I9j0K1l2M3n4O5p6Q»", "«sk_¦live_4aB5cD6eF7gH8iJ9»", "«whsec_¦9zY8xW7vU6tS»",
	"https://hooks.slack.com/«services/T01/B02/¦Zx81Kq»", "«eyJ¦hbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln»",
	"«-----BEGIN RSA ¦PRIVATE KEY-----\nMIIBq83hfQ\nk29dLw==\n-----END RSA PRIVATE KEY-----» ok",
	"«-----BEGIN ¦PRIVATE KEY-----\nMIIBq83hfQ»", "Authorization: Basic «YW5uOmh1bnRlcjI=»", "sent Basic «YW5uOmh1bnRlcjI=» to it",
	"-H 'Authorization: Token «plainwords»'", "got Bearer «gw_fake_Lq53YoC8»", "Cookie: «sid=81jd0; theme=dark»\nHost: x",
	"postgres://crm:«Tr0wel-91x»@db.example.com/crm", "redis://:«p@ss/w#rd»@cache:6379", "amqp://u:«pa/ss»@mq/v", "app:«Zk81jq»@tcp(db:3306)/x",
	"psql --password «swordfish» -h db", "tool --api-key=«abcdef» x", "mysql -u root -p«Zk81jq» db", "curl -u ann:«swordfish» https://x",
	"sshpass -p «swordfish» ssh h", "['login', '--password', '«swordfish»']", "DEPLOY_TOKEN=«dpl_Hs83Kd0W» make sync", "PGPASSWORD=«swordfish» psql",
	`export DB_PASSWORD="«two words»"`, "using token «dpl_fake_Jt94Le1X»\nsynced", "My password is «hunter2!».", "the API key is «9f8e7d6c5b4a3210»",
	"Incorrect API key provided: «Zq81Lm02Xc»", "{'client_secret': '«open sesame»', 'n': 1}", `{"password": "«k9\"q7»", "n": 1}`, "password: «swordfish»\nuser: x",
	"<password>«swordfish»</password>", "https://x/cb?access_token=«Zq81Lm02Xc»&state=1", "Server=db;Pwd=«a&b!c»;Uid=x", "x-api-key: «Zq81Lm02Xc»",
	"OPENAI_KEY=«Zq81Lm02XcVb73Nn45»", `os.environ["API_TOKEN"] = "«Zq81Lm02Xc»"`, "**Password:** «Zq81Lm02»", "\x1b[31m«sk-¦8Rn3Wy0McU5oSd9L»\x1b[0m",
	"write to «ann.lee+x@mail.example.com».", "«ann%40example.com»", `«ann\u0040example.com»`, "«иван@пример.рф»", "'«o'neil@example.com»'", "联系«ann@example.com»谢谢",
	"call «+1-202-555-0143».", "«+44 20 7946 0958» now", "«+1 (202) 555-0143»", "tel:«+4915112345678»",
	"card «4111 1111 1111 1111» 12/29", "«5555-5555-5555-4444»", "«378282246310005»", "«3782 822463 10005»",
	"using token «dpl_fake_abcdefghijkl»", "with token «ab12cd34» now", "curl --user ann:«swordfish» x",
	"API_KEY_PROD=«Zq81Lm02Xc»", "DB_PASSWORD_2=«swordfish» x", `{"password1": "«swordfish»"}`, "the token («Zq81Lm02Xc») expired",
	// Cut short by a producer.
	"key «sk-¦fake-8R»...[truncated]", "«ann.lee@exam»...", "postgres://crm:«Tr0wel»[truncated, 9 chars omitted]", "«4111 1111 11»…", "«+1-202-55»...", `{"api_key": "«Zq81»`,
}

func split(example string) (before, secret, after string) {
	before, rest, _ := strings.Cut(strings.ReplaceAll(example, "¦", ""), "«")
	secret, after, _ = strings.Cut(rest, "»")
	return before, secret, after
}

func TestSecretsAreMaskedAndNothingElse(t *testing.T) {
	r := newRedactor(t, Config{})
	for _, example := range planted {
		t.Run(example, func(t *testing.T) {
			before, secret, after := split(example)
			got := r.Text(before + secret + after)
			require.Equal(t, before+"#"+after, anyMarker.ReplaceAllString(got, "#"))
			require.Equal(t, got, r.Text(got))

			text := before + secret + after
			for range 3 {
				wrapped, _ := json.Marshal(map[string]string{"note": text})
				text = string(wrapped)
				got = r.Text(text)
				require.True(t, json.Valid([]byte(got)), got)
				require.NotContains(t, got, secret[len(secret)-4:])
			}
		})
	}
}

func TestOrdinaryTextIsKept(t *testing.T) {
	r := newRedactor(t, Config{})
	for _, text := range []string{
		"max_tokens=512 input_tokens: 10 token_estimate=4096", `{"max_tokens": 200, "token": "the", "next_page_token": "Zq81Lm02Xc"}`,
		"The token expired at noon; the password is required and the secret is safe.", "Unexpected token: expected a comma", "token count 12345678",
		"Basic authentication and Bearer tokens are supported", "pip install sk-learn-pipeline task-1234567890abcdef", "PWD=/home/ann/src",
		"41111111-1111-4111-8111-111111111111", "a96cc489-4111-1111-1111-1111aaaa921e", "ts 1798891530114 1798891530114000000 0.4111111111111111",
		"2027-01-02T13:04:05+02:00", "+2024-01-15 10:00 added", "x = +3.14159265358", "1+1234567890", "4111 1111 1111 1112",
		"git@github.com:acme/app.git react@18.2.0 logo@2x.png ssh root@server", `\n@app.route`, "http://localhost:8080/a@b https://[::1]:443/x",
		"password = get_password(user)", "connect(password=self.password, token=$TOKEN)", "def f(password: str, api_key: Optional[str] = None)",
		"postgres://app:${DB_PASSWORD}@db/x", "key=value primary key user_id_2024_archive", `{"key": "reports/2024/q1-summary"}`, "mkdir -p build; docker run -u 1000:1000 x",
		"arn:aws:secretsmanager:eu-west-1:1:secret:prod/db", "Authorization: denied", "--password-stdin --token --verbose", "the monkey=Zq81Lm02XcVb73Nn45", "[REDACTED]",
		"def read(name, pwd=None):", "open(member, pwd=pwd)", "sets ClientAuth to RequireAndVerifyClientCert", "the token estimate_before_compaction is a guess",
	} {
		if got := r.Text(text); got != text {
			t.Errorf("%q became %q", text, got)
		}
	}
}

func TestFieldsAndIDs(t *testing.T) {
	r := newRedactor(t, Config{})
	require.Equal(t, "[REDACTED:authorization]", r.Field("http.request.header.authorization", "anything at all"))
	require.Equal(t, "[REDACTED:password]", r.Field("dbPassword", "x"))
	require.Equal(t, "ann,[REDACTED:aws_key],[REDACTED:aws_key]", r.Text("ann,AKIA"+"Z7Q2M4X9B1C3D5E6,q8Zr/K7mdEnG+bPx1RfiCY0aB3cD4eF5gH6iJ7kL"))
	require.Equal(t, "10", r.Field("gen_ai.usage.input_tokens", "10"))
	require.NotEqual(t, r.ID("ann@example.com"), r.ID("bob@example.com"))
	require.NotEqual(t, r.ID("a\xff"), r.ID("a\xfe"))
	require.Equal(t, "session:"+r.ID("ann@example.com"), r.ID("session:ann@example.com"))
	require.Equal(t, r.ID("ann@example.com"), r.Field("child_agent_id", "ann@example.com"))
}

func TestOwnPatterns(t *testing.T) {
	r := newRedactor(t, Config{Patterns: []Pattern{{"ticket", `[A-Z]{3,}`}, {"badge", `badge (?P<secret>\d+)`}}})
	got := r.Text("ABC badge 12 ann@example.com")
	require.Equal(t, "[REDACTED:ticket] badge [REDACTED:badge] [REDACTED:email]", got)
	require.Equal(t, got, r.Text(got))

	_, err := New(Config{Level: "all", Patterns: []Pattern{{"x", "("}, {"y", "a*"}}, Tools: map[string]Policy{"crm": {LogInputs: "some", Redact: []string{"name"}}}})
	for _, want := range []string{"audit.level", "patterns[0]", "patterns[1]", "tools.crm", "log_inputs", `"name"`} {
		require.ErrorContains(t, err, want)
	}
}
