package node

import (
	"net"
	"os/user"
	"strconv"
)

// peerName returns the account at the other end of a Unix socket, as the kernel reports it.
func peerName(conn net.Conn) string {
	const unknown = "an unknown local user"
	unixConn, ok := conn.(*net.UnixConn)
	if !ok {
		return unknown
	}
	raw, err := unixConn.SyscallConn()
	if err != nil {
		return unknown
	}
	var uid uint32
	if controlErr := raw.Control(func(fd uintptr) { uid, err = peerUID(int(fd)) }); controlErr != nil || err != nil {
		return unknown
	}
	id := strconv.FormatUint(uint64(uid), 10)
	if account, err := user.LookupId(id); err == nil {
		return account.Username
	}
	return "uid " + id
}
