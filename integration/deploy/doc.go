// Package deploy holds the tests that keep the systemd unit, the Kubernetes
// manifests and the build files in step with chute. They install nothing.
package deploy
