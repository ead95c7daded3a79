package tlsconn

import "net/http"

// Transport is Go's default transport with these options for https. Nil stands for the zero value.
func Transport(o *Options) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if o == nil {
		return transport, nil
	}
	var err error
	transport.TLSClientConfig, err = o.Config()
	return transport, err
}
