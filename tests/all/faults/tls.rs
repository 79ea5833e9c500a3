//! `amqps`, with an authority of the test's own and client certificates.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

use super::connections::refuses_to_start;
use crate::support::{Broker, Process, Project, Stage, job};

fn authority(name: &str) -> CertifiedIssuer<'static, KeyPair> {
    let mut parameters = CertificateParams::default();
    parameters.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    parameters.distinguished_name.push(DnType::CommonName, name);
    CertifiedIssuer::self_signed(parameters, KeyPair::generate().unwrap()).unwrap()
}

fn issue(folder: &Project, file: &str, authority: &CertifiedIssuer<'_, KeyPair>) {
    let key = KeyPair::generate().unwrap();
    let certificate = CertificateParams::new(["127.0.0.1".to_owned()]).unwrap().signed_by(&key, authority).unwrap();
    folder.write(&format!("{file}.pem"), certificate.pem()).write(&format!("{file}.key"), key.serialize_pem());
}

#[test]
fn tls_works_with_a_private_authority_and_each_mistake_is_named_at_once() {
    let (files, ours, strangers) = (Project::empty(), authority("ours"), authority("strangers"));
    files.write("ca.pem", ours.pem()).write("strangers.pem", strangers.pem()).write("empty.pem", "");
    issue(&files, "server", &ours);
    issue(&files, "client", &ours);
    issue(&files, "stranger", &strangers);
    let path = |file| files.path(file).display().to_string();
    let config = format!(
        "listeners.ssl.1 = 127.0.0.1:{{spare_port}}\nssl_options.verify = verify_peer\n\
         ssl_options.fail_if_no_peer_cert = true\nssl_options.cacertfile = {}\n\
         ssl_options.certfile = {}\nssl_options.keyfile = {}",
        path("ca.pem"),
        path("server.pem"),
        path("server.key"),
    );
    let broker = Broker::private(&["--config", &config]);
    let stage = Stage::on(&broker);
    let url = stage.vhost.url_at(broker.nodes[0].spare_port).replace("amqp:", "amqps:");
    let plain_config = stage.project.config("broker.connect_timeout = '1h'").connect_to(&url).read("leveret.toml");
    let use_files = |files: &[&'static str]| {
        let lines = ["ca", "cert", "key"].iter().zip(files).map(|(key, file)| format!("{key} = {:?}\n", path(file)));
        stage
            .project
            .write("leveret.toml", &plain_config)
            .config(&format!("[broker.tls]\n{}", lines.collect::<String>()));
    };

    for (files, parts) in [
        (&["strangers.pem", "client.pem", "client.key"][..], &["TLS", "UnknownIssuer", "`ca`"][..]),
        (&["ca.pem"], &["TLS", "`cert`"]),
        (&["ca.pem", "stranger.pem", "stranger.key"], &["TLS", "`cert`"]),
        (&["ca.pem", "client.pem", "stranger.key"], &["TLS", "`key`"]),
        (&["ca.pem", "client.pem", "client.pem"], &["TLS", "`key`"]),
        (&["client.key", "client.pem", "client.key"], &["TLS", "`ca`"]),
    ] {
        use_files(files);
        refuses_to_start(&stage, parts);
    }

    use_files(&["ca.pem", "client.pem", "client.key"]);
    // As in a container image that has no authorities of its own.
    let mut run = stage.project.command("run");
    let host = Process::spawn(run.env("SSL_CERT_FILE", path("empty.pem")).env_remove("SSL_CERT_DIR"), "");
    host.wait_until_ready(1);
    stage.send(job("a", "publish secret"));
    assert_eq!(stage.vhost.take("notes").json()["text"], "secret");
    stage.finish(&host);
}
