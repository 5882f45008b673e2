package e2e

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"io/fs"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/plog/plogotlp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
)

func (w *workspace) newToken(name, may string) string {
	return w.json("token", "create", name, "--may", may)[0].Get("token").Str
}

// elsewhere returns an empty workspace that reaches a server by its URL.
func elsewhere(t *testing.T, url, token string, env ...string) *workspace {
	w := newWorkspace(t, "")
	w.env = append(env, "SWARMKIT_SERVER="+url, "SWARMKIT_TOKEN="+token)
	return w
}

// loopbackCertificate writes a self-signed certificate for 127.0.0.1, and its key.
func (w *workspace) loopbackCertificate() (cert, key string) {
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(w.t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	der, err := x509.CreateCertificate(rand.Reader, template, template, private.Public(), private)
	require.NoError(w.t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(private)
	require.NoError(w.t, err)
	return w.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))),
		w.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER})))
}

func TestATokenMayDoOnlyWhatItWasMadeFor(t *testing.T) {
	t.Parallel()
	const configured = "a-secret-from-outside-the-store"
	w := newWorkspace(t, "credentials: {ci: {env: CI_TOKEN}}\ntokens: [{name: ci, may: [read], secret_ref: ci}]")
	writer := w.newToken("agents", "write") // before any server has run
	require.Contains(t, w.fails("serve", "--otlp-grpc", freeAddress(t), "--otlp-http", freeAddress(t), "--http", freeAddress(t)), "$CI_TOKEN is not set")
	w.env = []string{"CI_TOKEN=" + configured}
	s := w.serve()
	url, controller := "http://"+s.http, w.newToken("ann", "control")
	require.Contains(t, w.fails("token", "create", "ann"), "there is a token named ann")
	require.Contains(t, w.fails("token", "create", "bob", "--may", "admin"), `no permission "admin"`)
	require.Contains(t, w.fails("token", "revoke", "ci"), "workspace.yaml")

	agents, ci, ann, nobody := elsewhere(t, url, writer), elsewhere(t, url, configured), elsewhere(t, url, controller), elsewhere(t, url, "")
	agent := agents.asker("-subject", `{"note":"`+writer+`"}`, "review")
	id := agent.says("waiting").Get("id").Str
	for _, args := range [][]string{{"status"}, {"logs", "r1"}, {"events"}, {"why", "r1"}, {"review", "list"}, {"review", "show", id}} {
		require.Contains(t, agents.fails(args...), "agents lacks the read permission", args)
		require.Contains(t, nobody.fails(args...), "needs a token", args)
		require.NotEmpty(t, ci.run(args...), args)
	}
	for _, args := range [][]string{{"review", "approve", id}, {"stop", "r1"}, {"token", "list"}, {"token", "create", "x"}} {
		require.Contains(t, agents.fails(args...), "lacks", args)
		require.Contains(t, ci.fails(args...), "lacks", args)
		require.Contains(t, nobody.fails(args...), "needs a token", args)
	}
	require.Contains(t, ann.fails("token", "create", "x"), "lacks")
	code, _ := request(http.MethodPost, url+"/v1/events", newScript("r2").begin(), "Content-Type", "application/x-ndjson", "Authorization", "Bearer "+configured)
	require.Equal(t, http.StatusForbidden, code)
	require.Empty(t, agent.said("answer"))

	code, answer := request(http.MethodPost, url+"/v1/review/answer", `{"id":"`+id+`","decision":"approved","by_user":"the boss"}`, "Authorization", "Bearer "+controller)
	require.Equal(t, http.StatusOK, code, answer)
	require.Equal(t, "ann", agent.says("answer").Get("by").Str)

	following := ann.start("events", "--follow")
	eventually(t, "the stream", func() bool { return strings.Contains(following.stdout.String(), "hitl_resolved") })
	w.run("token", "revoke", "ann")
	w.run("token", "revoke", "ann")
	require.NotZero(t, following.wait())
	require.Contains(t, following.stderr.String(), "revoked")
	require.Equal(t, []string{"agents", "ann"}, column(w.eventsNamed("swarmkit", "token_created"), "payload.name"))
	require.Equal(t, []string{thisUser(t)}, column(w.eventsNamed("swarmkit", "token_revoked"), "payload.by_user"))
	require.Equal(t, []string{"", thisUser(t), ""}, column(w.json("token", "list"), "revoked_by"))

	s.stop()
	require.NoError(t, filepath.WalkDir(w.dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			content, _ := os.ReadFile(path)
			for _, secret := range []string{writer, controller, configured} {
				require.False(t, bytes.Contains(content, []byte(secret)), path)
			}
		}
		return err
	}))
	s.restart()
	require.Contains(t, ann.fails("status"), "revoked")
}

func TestAllPortsServeTLSAndAskForAToken(t *testing.T) {
	t.Parallel()
	w := newWorkspace(t, "")
	cert, key := w.loopbackCertificate()
	require.Contains(t, w.fails("serve", "--tls-cert", cert), "go together")
	s := w.serve("--tls-cert", cert, "--tls-key", key, "--require-token")
	eventually(t, "advice", func() bool { return strings.Contains(s.stderr.String(), "swarmkit token create") })
	token, url := w.newToken("ops", "write,control"), "https://"+s.http

	require.Contains(t, elsewhere(t, url, token).fails("status"), "SWARMKIT_CA_CERT")
	elsewhere(t, url, token).run("status", "--ca-cert", cert)
	ops := elsewhere(t, url, token, "SWARMKIT_CA_CERT="+cert)
	agent := ops.asker("work")
	ops.awaitRun("r1", "running")
	require.Equal(t, "cancelled", ops.json("stop", "r1", "--wait")[0].Get("status").Str)
	require.Contains(t, agent.says("interrupted").Get("error").Str, "asked by ops")

	trust := &tls.Config{RootCAs: x509.NewCertPool()}
	content, err := os.ReadFile(cert)
	require.NoError(t, err)
	trust.RootCAs.AppendCertsFromPEM(content)
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trust.Clone()}}
	defer client.CloseIdleConnections()
	for address, want := range map[string]int{s.http + "/healthz": 200, s.http + "/metrics": 401, s.otlpHTTP + "/v1/logs": 401} {
		response, err := client.Get("https://" + address)
		require.NoError(t, err)
		require.NoError(t, response.Body.Close())
		require.Equal(t, want, response.StatusCode, address)
	}
	reader := w.newToken("viewer", "read")
	for _, address := range []string{s.otlpGRPC, s.http} {
		conn, err := grpc.NewClient(address, grpc.WithTransportCredentials(credentials.NewTLS(trust)))
		require.NoError(t, err)
		for secret, want := range map[string]codes.Code{token: codes.OK, reader: codes.PermissionDenied, "wrong": codes.Unauthenticated} {
			_, err = plogotlp.NewGRPCClient(conn).Export(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+secret), plogotlp.NewExportRequest())
			require.Equal(t, want, status.Code(err), err)
		}
		require.NoError(t, conn.Close())
	}
}
