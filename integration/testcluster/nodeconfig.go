package testcluster

import (
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
)

// log-level is the embedded engine's name for logger/level, and a full server is
// told to let it pass. The last settings keep a dozen idle nodes cheap.
const serverXML = `<clickhouse>
  <logger><level>warning</level><console>1</console></logger>
  <log-level>warning</log-level>
  <skip_check_for_incorrect_settings>1</skip_check_for_incorrect_settings>
  <listen_host>%[1]s</listen_host>
  <tcp_port>%[2]d</tcp_port>
  <http_port>%[3]d</http_port>
  <interserver_http_host>%[1]s</interserver_http_host>
  <interserver_http_port>%[4]d</interserver_http_port>
  <path>%[5]s/</path>
  <users_config>users.xml</users_config>
  <timezone>%[6]s</timezone>
  <send_crash_reports><enabled>false</enabled></send_crash_reports>
  <mlock_executable>false</mlock_executable>
  <background_schedule_pool_size>16</background_schedule_pool_size>
  <asynchronous_metrics_update_period_s>60</asynchronous_metrics_update_period_s>
  <async_insert_threads>1</async_insert_threads>
  <memory_worker_period_ms>5000</memory_worker_period_ms>
%[7]s
</clickhouse>
`

// fullServerXML is what the embedded engine cannot do, and leaves out work that no test looks at.
const fullServerXML = `<access_control_path>%s/</access_control_path>
<disable_internal_dns_cache>1</disable_internal_dns_cache>
<background_pool_size>4</background_pool_size>
<background_merges_mutations_concurrency_ratio>8</background_merges_mutations_concurrency_ratio>
<background_fetches_pool_size>4</background_fetches_pool_size>
<background_common_pool_size>2</background_common_pool_size>
<background_move_pool_size>1</background_move_pool_size>
<background_buffer_flush_schedule_pool_size>1</background_buffer_flush_schedule_pool_size>
<background_distributed_schedule_pool_size>2</background_distributed_schedule_pool_size>
<global_profiler_real_time_period_ns>0</global_profiler_real_time_period_ns>
<global_profiler_cpu_time_period_ns>0</global_profiler_cpu_time_period_ns>
`

func (n *Node) writeConfig() error {
	o := n.cluster.options
	var more strings.Builder
	clusters, err := n.clustersXML()
	if err != nil {
		return err
	}
	more.WriteString(clusters)
	if o.NodeMacros != nil {
		more.WriteString("<macros>")
		for name, value := range o.NodeMacros[n.Shard*o.Replicas+n.Replica] {
			fmt.Fprintf(&more, "<%[1]s>%[2]s</%[1]s>", name, html.EscapeString(value))
		}
		more.WriteString("</macros>\n")
	} else if !o.NoMacros {
		fmt.Fprintf(&more, "<macros><shard>s%d</shard><replica>%s</replica></macros>\n", n.Shard+1, n.name)
	}
	if keepers := n.cluster.Keepers; len(keepers) > 0 {
		fmt.Fprintf(&more, "<zookeeper><node><host>%s</host><port>%d</port></node><session_timeout_ms>%d</session_timeout_ms></zookeeper>\n",
			loopback, keepers[n.Shard%len(keepers)].port, keeperSessionTimeout.Milliseconds())
	}
	if IsFullServer(n.Version) {
		fmt.Fprintf(&more, fullServerXML, html.EscapeString(n.path("data/access")))
		if len(n.cluster.Keepers) == 1 {
			more.WriteString("<distributed_ddl><path>/clickhouse/task_queue/ddl</path></distributed_ddl>\n")
		}
		if o.QueryLog {
			more.WriteString("<query_log><database>system</database><table>query_log</table></query_log>\n")
		}
	}
	more.WriteString(n.tlsXML + o.ServerXML)

	if err := n.write("users.xml", usersXML(n.users)); err != nil {
		return err
	}
	return n.write("config.xml", fmt.Sprintf(serverXML, loopback, n.nativePort, n.httpPort, n.interserverPort,
		html.EscapeString(n.path("data")), html.EscapeString(o.TimeZone), more.String()))
}

func (n *Node) clustersXML() (string, error) {
	var xml strings.Builder
	xml.WriteString("<remote_servers>\n")
	for _, layout := range n.layouts {
		shards, err := layout.shards(n.cluster)
		if err != nil {
			return "", err
		}
		fmt.Fprintf(&xml, "<%s>\n", layout.Name)
		for i, replicas := range shards {
			fmt.Fprintf(&xml, "<shard><internal_replication>%t</internal_replication>", !layout.NoInternalReplication)
			if len(layout.Weights) > 0 {
				fmt.Fprintf(&xml, "<weight>%d</weight>", layout.Weights[i])
			}
			for _, replica := range replicas {
				host, port, _ := strings.Cut(replica.Address(), ":")
				fmt.Fprintf(&xml, "<replica><host>%s</host><port>%s</port></replica>", host, port)
			}
			xml.WriteString("</shard>\n")
		}
		fmt.Fprintf(&xml, "</%s>\n", layout.Name)
	}
	xml.WriteString("</remote_servers>\n")
	return xml.String(), nil
}

func usersXML(users []User) string {
	// The embedded engine never sends a Distributed table's background queue.
	admin := User{Name: "default", Settings: map[string]string{"distributed_foreground_insert": "1"}}
	var profiles, accounts strings.Builder
	for _, user := range append([]User{admin}, users...) {
		fmt.Fprintf(&profiles, "<%s>", user.Name)
		for _, name := range slices.Sorted(maps.Keys(user.Settings)) {
			fmt.Fprintf(&profiles, "<%[1]s>%[2]s</%[1]s>", name, html.EscapeString(user.Settings[name]))
		}
		fmt.Fprintf(&profiles, "</%s>\n", user.Name)

		fmt.Fprintf(&accounts, "<%[1]s><password>%[2]s</password><profile>%[1]s</profile><networks><ip>127.0.0.0/8</ip></networks>",
			user.Name, html.EscapeString(user.Password))
		if len(user.Grants) == 0 {
			accounts.WriteString("<access_management>1</access_management>")
		} else {
			accounts.WriteString("<grants>")
			for _, grant := range user.Grants {
				fmt.Fprintf(&accounts, "<query>%s</query>", html.EscapeString(grant))
			}
			accounts.WriteString("</grants>")
		}
		fmt.Fprintf(&accounts, "</%s>\n", user.Name)
	}
	return fmt.Sprintf("<clickhouse>\n<profiles>\n%s</profiles>\n<users>\n%s</users>\n</clickhouse>\n", &profiles, &accounts)
}
