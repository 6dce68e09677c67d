package forward

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"
)

// checkTimeout is how long a node has to answer a health check.
const checkTimeout = 3 * time.Second

// ParseNodes reads a list of nodes' URLs, parted by commas or spaces. It adds a
// missing scheme, and takes off a final /v1. Its error quotes none of the list,
// which may hold a password.
func ParseNodes(list string) ([]string, error) {
	var nodes []string
	for i, node := range strings.FieldsFunc(list, func(r rune) bool { return r == ',' || unicode.IsSpace(r) }) {
		if !strings.Contains(node, "://") {
			node = "http://" + node
		}
		u, err := url.Parse(node)
		isWeb := err == nil && (u.Scheme == "http" || u.Scheme == "https")
		if !isWeb || u.Host == "" || strings.Contains(u.Host+u.Path, ";") {
			return nil, fmt.Errorf("entry %d is not a URL", i+1)
		}
		node = strings.TrimSuffix(strings.TrimRight(node, "/"), "/v1")
		if !slices.Contains(nodes, node) {
			nodes = append(nodes, node)
		}
	}
	return nodes, nil
}

// Pick returns the first of the nodes that is ready, or else the first that
// answers at all. A lone node is returned without being asked.
func Pick(ctx context.Context, transport http.RoundTripper, nodes []string) (string, error) {
	if len(nodes) == 1 {
		return nodes[0], nil
	}
	var unready []string
	var unreachable []error
	for _, node := range nodes {
		switch status, err := check(ctx, transport, node+"/readyz"); {
		case errors.Is(err, context.DeadlineExceeded):
			unreachable = append(unreachable, fmt.Errorf("%s: no answer in %v", node, checkTimeout))
		case err != nil:
			unreachable = append(unreachable, fmt.Errorf("%s: %w", node, err))
		case status == http.StatusOK:
			return node, nil
		default:
			unready = append(unready, node)
		}
	}
	if len(unready) > 0 {
		return unready[0], nil
	}
	return "", fmt.Errorf("cannot reach any of the %d nodes:\n%w", len(nodes), errors.Join(unreachable...))
}

// check returns the status of one of a node's health routes.
func check(ctx context.Context, transport http.RoundTripper, route string) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, route, nil)
	if err != nil {
		return 0, err
	}
	resp, err := transport.RoundTrip(req)
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	return resp.StatusCode, nil
}
