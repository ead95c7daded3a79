//go:build !containers

package testcluster

import "testing"

func TestContainersNeedTheBuildTag(t *testing.T) {
	t.Setenv(backendVariable, "containers")
	_, err := Start(t.Context(), Options{Keeper: SharedKeeper})
	failsWith(t, err, "-tags containers")
	_, err = StartBroker(t.Context(), BrokerOptions{Kind: ApacheKafka})
	failsWith(t, err, "-tags containers")
}
