//! Proxies and OIDC, as a company's laptop has them. Both stand-ins are on loopback.

use std::{
    fs,
    io::{BufRead, BufReader, Write, copy},
    net::{Shutdown, TcpListener, TcpStream},
    sync::mpsc,
    thread,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::support::{
    cluster::{Cluster, node},
    process::{Finish, file_with, partywall},
    web_server,
};

/// Returns its URL, and the target of each `CONNECT`.
fn proxy() -> (String, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (tell, targets) = mpsc::channel();
    thread::spawn(move || {
        for mut client in listener.incoming().flatten() {
            let (mut reader, mut head) = (BufReader::new(&client), String::new());
            while reader.read_line(&mut head).unwrap() > 2 {}
            let target = head.strip_prefix("CONNECT ").unwrap().split(' ').next().unwrap();
            assert!(target.starts_with("127.0.0.1:"), "{head}");
            let server = TcpStream::connect(target).unwrap();
            tell.send(target.to_owned()).unwrap();
            client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
            for (from, to) in [(&client, &server), (&server, &client)] {
                let (mut from, mut to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                thread::spawn(move || {
                    _ = copy(&mut from, &mut to);
                    _ = to.shutdown(Shutdown::Both);
                });
            }
        }
    });
    (url, targets)
}

fn admins_kubeconfig(cluster: &Cluster) -> Value {
    let text = fs::read_to_string(cluster.path("state/admin.kubeconfig")).unwrap();
    serde_saphyr::from_str(&text).unwrap()
}

#[test]
fn a_command_goes_through_a_proxy_and_past_it_by_no_proxy() {
    let cluster = Cluster::bare();
    cluster.api.create(&node("a"));
    let (url, targets) = proxy();
    let mut stating = admins_kubeconfig(&cluster);
    stating["clusters"][0]["cluster"]["proxy-url"] = url.clone().into();
    let stating = file_with(&stating.to_string());
    let stating = stating.path().to_str().unwrap();
    let (url, without_scheme) = (&*url, url.trim_start_matches("http://"));

    for (environment, goes_through) in [
        (&[][..], false),
        (&[("HTTPS_PROXY", url)], true),
        (&[("https_proxy", without_scheme)], true),
        (&[("HTTPS_PROXY", url), ("NO_PROXY", ".corp.example,10.0.0.0/8")], true),
        (&[("HTTPS_PROXY", url), ("NO_PROXY", ".corp.example, 127.0.0.1,")], false),
        (&[("HTTPS_PROXY", url), ("no_proxy", "127.0.0.0/8")], false),
        (&[("HTTPS_PROXY", url), ("NO_PROXY", "*")], false),
        (&[("KUBECONFIG", stating)], true),
        (&[("KUBECONFIG", stating), ("NO_PROXY", "127.0.0.1")], true),
    ] {
        let mut command = cluster.as_operator(&["pause", "a"]);
        for name in ["HTTPS_PROXY", "NO_PROXY", "ALL_PROXY"] {
            command.env_remove(name).env_remove(name.to_lowercase());
        }
        assert!(command.envs(environment.iter().copied()).succeeds().contains("node/a paused"));
        let asked: Vec<_> = targets.try_iter().collect();
        assert_eq!(asked.contains(&cluster.api_server), goes_through, "{environment:?}");
    }
}

#[test]
fn an_expired_oidc_token_is_refreshed() {
    let cluster = Cluster::with_nodes(&["a"]);
    // A service account's token stands in for the provider's, since the API server takes it.
    let fresh = cluster.token("partywall-aggregator", None, &[]);
    let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
    let issuer = web_server::serve_tls(&identity, move |head, form| {
        let host = head.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        let answer = if head.contains("/.well-known/openid-configuration") {
            json!({ "token_endpoint": format!("https://{host}/token") })
        } else if form.contains("refresh_token=ours") {
            json!({ "id_token": fresh })
        } else {
            return (400, "{}".into());
        };
        (200, answer.to_string())
    });

    let expired = format!("e30.{}.e30", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp": 1}"#));
    let mut kubeconfig = admins_kubeconfig(&cluster);
    let mut run_with = |refresh_token: &str| {
        let config = json!({
            "idp-issuer-url": issuer, "client-id": "cli", "client-secret": "s",
            "id-token": expired, "refresh-token": refresh_token,
        });
        kubeconfig["users"][0]["user"] =
            json!({ "auth-provider": { "name": "oidc", "config": config } });
        let (file, roots) = (file_with(&kubeconfig.to_string()), file_with(&identity.cert.pem()));
        let mut command = partywall(&["cleanup", "--dry-run", "-n", "partywall"]);
        command.env("KUBECONFIG", file.path()).env("SSL_CERT_FILE", roots.path()).output().unwrap()
    };
    let group = ["all", "--clusterrole=cluster-admin", "--group=system:serviceaccounts"];
    cluster.kubectl(&["create", "clusterrolebinding"]).args(group).succeeds();
    assert!(!run_with("revoked").status.success());
    let output = run_with("ours");
    assert!(output.status.success(), "{output:?}");
}
