package connect

import "github.com/swarmkit/swarmkit/internal/api"

// ServerVar names a remote server.
const ServerVar = api.ServerVar

// Remote returns a client for the server at a URL, with the environment's token and authority.
func Remote(server string) (*api.Client, error) {
	remote := api.RemoteFromEnv()
	remote.URL = server
	return remote.Client()
}
