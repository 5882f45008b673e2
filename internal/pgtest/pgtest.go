// Package pgtest runs throw-away PostgreSQL clusters for tests.
package pgtest

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"
)

// BinVar names the folder with initdb and postgres. If it is set, no test is skipped.
const BinVar = "SWARMKIT_POSTGRES_BIN"

// Password is the password of the cluster's one user.
const Password = "correct-horse-battery"

// Cluster is a server on a loopback port. It is stopped and removed when its test ends.
type Cluster struct {
	t        testing.TB
	bin, dir string
	port     int
	account  *syscall.Credential
	settings []string
	server   *exec.Cmd
}

// Require returns the folder of PostgreSQL's programs, or skips the test.
func Require(t testing.TB) string {
	initdb, _ := exec.LookPath("initdb")
	if debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); initdb == "" && len(debian) > 0 {
		initdb = debian[len(debian)-1]
	}
	if initdb == "" && os.Getenv(BinVar) == "" {
		t.Skip("no PostgreSQL: install its server, or set " + BinVar)
	}
	return cmp.Or(os.Getenv(BinVar), filepath.Dir(initdb))
}

// Start runs a new cluster with these name=value settings, or skips the test.
func Start(t testing.TB, settings ...string) *Cluster {
	c := &Cluster{t: t, bin: Require(t), port: freePort(t), settings: settings}
	var err error
	c.dir, err = os.MkdirTemp("", "swarmkit-postgres") // t.TempDir is closed to other accounts
	require.NoError(t, err)
	t.Cleanup(func() {
		c.Crash()
		require.NoError(t, os.RemoveAll(c.dir))
	})
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		account, err := user.Lookup("postgres")
		require.NoError(t, err)
		uid, _ := strconv.Atoi(account.Uid)
		gid, _ := strconv.Atoi(account.Gid)
		require.NoError(t, os.Chown(c.dir, uid, gid))
		c.account = &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}
	}
	require.NoError(t, os.WriteFile(filepath.Join(c.dir, "password"), []byte(Password), 0o644))
	output, err := c.command("initdb", "-D", "data", "-U", "swarmkit", "--pwfile=password", "--auth=password", "-E", "UTF8", "--locale=C", "--no-sync").CombinedOutput()
	require.NoError(t, err, "%s", output)
	c.Restart()
	return c
}

var portsTaken atomic.Int32

// freePort lies below the ports that the system gives to clients, so it stays free across a restart.
func freePort(t testing.TB) int {
	for range 1000 {
		port := 10000 + (os.Getpid()*97+int(portsTaken.Add(1)))%5000
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			require.NoError(t, listener.Close())
			return port
		}
	}
	t.Fatal("no free port")
	return 0
}

func (c *Cluster) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, name), args...)
	cmd.Dir, cmd.SysProcAttr = c.dir, &syscall.SysProcAttr{Credential: c.account}
	return cmd
}

// URL returns the URL of the cluster's database.
func (c *Cluster) URL() string {
	return fmt.Sprintf("postgres://swarmkit:%s@127.0.0.1:%d/postgres?sslmode=disable", Password, c.port)
}

// Crash ends the server with no checkpoint, so that it must recover from its write-ahead log.
func (c *Cluster) Crash() { c.end(syscall.SIGQUIT) }

// Stop shuts the server down, and returns the CPU time that it and its processes have used.
func (c *Cluster) Stop() time.Duration { return c.end(syscall.SIGINT) }

func (c *Cluster) end(signal os.Signal) time.Duration {
	server := c.server
	if server == nil {
		return 0
	}
	c.server = nil
	require.NoError(c.t, server.Process.Signal(signal))
	_ = server.Wait() // its status says only that it was told to end
	return server.ProcessState.UserTime() + server.ProcessState.SystemTime()
}

// Restart starts a server that is not running, and waits until it answers.
func (c *Cluster) Restart() {
	args := []string{"-D", "data", "-p", strconv.Itoa(c.port), "-h", "127.0.0.1", "-k", ""}
	for _, setting := range c.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(c.dir, "server.log"))
	require.NoError(c.t, err)
	defer log.Close()
	server := c.command("postgres", args...)
	server.Stderr = log
	require.NoError(c.t, server.Start())
	c.server = server
	for giveUp := time.Now().Add(2 * time.Minute); c.Exec("SELECT") != nil; time.Sleep(20 * time.Millisecond) {
		if time.Now().After(giveUp) {
			said, _ := os.ReadFile(log.Name())
			c.t.Fatalf("PostgreSQL did not start: %s", said)
		}
	}
}

// Exec runs statements as a person with psql would. With into, it scans one row.
func (c *Cluster) Exec(sql string, into ...any) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, c.URL())
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	if len(into) > 0 {
		return conn.QueryRow(ctx, sql).Scan(into...)
	}
	_, err = conn.Exec(ctx, sql)
	return err
}
