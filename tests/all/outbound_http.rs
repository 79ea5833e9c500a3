//! `allow.http`, against servers of the test's own on loopback.

use crate::support::{Authority, Project, Website, assert_mentions, job_json};

const DENIED: &str = "HttpRequestDenied";

fn allowed(rule: &str) -> Project {
    Project::probe(&format!("allow.http = [{rule:?}]"))
}

fn site() -> (Website, String) {
    let site = Website::plain();
    let origin = format!("http://127.0.0.1:{}", site.port);
    (site, origin)
}

#[test]
fn without_a_grant_nothing_is_sent_and_the_denial_names_the_line() {
    let (site, origin) = site();
    let output = Project::probe("").pipe("invoke ask", job_json("a", &format!("http {origin}/pay\nrefuse no")));
    let advice = format!("add `allow.http = [\"{origin}\"]` under [components.probe]");
    assert_mentions(output.json()[0]["error"].as_str().unwrap(), &[&advice]);
    assert_mentions(&output.stderr, &[DENIED, "allow.http"]);
    assert_eq!(site.connections(), 0);
}

#[test]
fn a_request_carries_its_method_path_headers_and_body() {
    let (site, origin) = site();
    let results = allowed(&origin).results_of(&format!("http {origin}/pay?x=1 post !\nhttp {origin}/ header key k1"));
    assert_eq!(results, ["200 hello!", "200 hello"]);
    let requests = site.requests();
    assert_mentions(&requests[0], &["POST /pay?x=1 HTTP/1.1", &format!("host: 127.0.0.1:{}", site.port)]);
    assert_mentions(&requests[1], &["GET / HTTP/1.1", "key: k1"]);
}

#[test]
fn https_trusts_a_private_authority_only_if_told_to_and_only_for_the_certified_name() {
    let authority = Authority::new();
    let site = Website::secure(&authority);
    let [named, numbered] = ["localhost", "127.0.0.1"].map(|host| format!("https://{host}:{}", site.port));
    let project = Project::probe(&format!("allow.http = [{named:?}, {numbered:?}]"));
    let script = format!("http {named}/\nhttp {numbered}/");
    assert_eq!(project.results_of(&script), ["TlsCertificateError"; 2]);

    project.config(&format!("components.probe.http_ca = {:?}", authority.path("ca.pem")));
    assert_eq!(project.results_of(&script), ["200 hello", "TlsCertificateError"]);

    project.config("components.probe.http_ca = 'contract.yaml'");
    project.leveret("check").fails_with(&["`http_ca`", "no PEM certificate"]);
}

#[test]
fn connections_outlive_messages_and_instances() {
    let authority = Authority::new();
    let site = Website::secure(&authority);
    let origin = format!("https://localhost:{}", site.port);
    let project = allowed(&origin);
    project.config(&format!("[components.probe]\nisolation = 'message'\nhttp_ca = {:?}", authority.path("ca.pem")));
    project.pipe("invoke work", format!("{}\n", job_json("a", &format!("http {origin}/"))).repeat(30)).succeeds();
    assert_eq!(site.requests().len(), 30);
    // A request that starts just before the last connection is back in the pool opens another.
    assert!(site.connections() <= 10, "{} connections", site.connections());
}

#[test]
fn scheme_host_and_port_must_all_match() {
    let ((site, origin), (other, other_port)) = (site(), site());
    let (other_scheme, other_host) = (origin.replace("http", "https"), origin.replace("127.0.0.1", "localhost"));
    let script = format!("http {other_scheme}/\nhttp {other_host}/\nhttp {other_port}/");
    assert_eq!(allowed(&origin).results_of(&script), [DENIED; 3]);
    assert_eq!(site.connections() + other.connections(), 0);
}

#[test]
fn a_redirect_leads_only_where_the_grant_does() {
    let ((_site, origin), (other, elsewhere)) = (site(), site());
    let away = format!("http {origin}/redirect?{elsewhere}/");
    let script = format!("{away}\n{away} follow\nhttp {origin}/redirect?{origin}/ follow");
    assert_eq!(allowed(&origin).results_of(&script), ["302 ", DENIED, "200 hello"]);
    assert_eq!(other.connections(), 0);
}

#[test]
fn user_info_a_host_header_a_tunnel_and_a_socket_reach_nothing() {
    let ((site, origin), (other, _)) = (site(), site());
    let (here, there) = (format!("127.0.0.1:{}", site.port), format!("127.0.0.1:{}", other.port));
    let results = allowed(&origin).results_of(&format!(
        "http http://{here}@{there}/
         http http://user:secret@{here}/
         http {origin}/ connect
         http {origin}/ header Host {there}
         socket {here}"
    ));
    assert_eq!(results[..4], [DENIED, DENIED, DENIED, "HeaderError::Forbidden"]);
    assert_mentions(&results[4], &["error: Permission denied"]);
    assert_eq!(site.connections() + other.connections(), 0);
}

#[test]
fn a_wildcard_does_not_reach_loopback_and_an_exact_name_does() {
    let site = Website::plain();
    let port = site.port;
    let project = allowed(&format!("http://*:{port}"));
    let [named, numbered, short, integer] =
        ["localhost", "127.0.0.1", "127.1", "2130706433"].map(|host| format!("http http://{host}:{port}/"));
    let results = project.results_of(&[&*numbered, &named, &short, &integer].join("\n"));
    assert_eq!(results, [DENIED, "DestinationIpProhibited", "DestinationIpProhibited", "DestinationIpProhibited"]);
    let refused = project.outcome_of(&format!("{named}\nrefuse no"));
    let advice = format!("`allow.http = [\"http://localhost:{port}\"]`");
    assert_mentions(refused["error"].as_str().unwrap(), &["wildcard", &advice]);
    assert_eq!(site.connections(), 0);

    project.config(&format!("components.probe.allow.http = ['http://*:{port}', 'http://localhost:{port}']"));
    assert_eq!(project.results_of(&format!("{named}\n{short}")), ["200 hello", "DestinationIpProhibited"]);
}

#[test]
fn a_silent_server_meets_the_guests_timeouts_or_else_the_handlers() {
    let (_site, origin) = site();
    let project = allowed(&origin);
    let script = format!("http {origin}/silent patience 50\nhttp {origin}/stall patience 50");
    assert_eq!(project.results_of(&script), ["ConnectionReadTimeout"; 2]);

    project.config("components.probe.timeout = '1s'");
    assert_eq!(project.outcome_of(&format!("http {origin}/stall"))["outcome"], "timeout");
}
