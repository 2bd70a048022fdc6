//! Keeps the requests of a run on one server.
//!
//! A load balancer may send each request to another replica. One that lags shows fewer rows, and a
//! run would take them for deleted. A session exists only on the server that opened it, so any
//! other refuses the request before it runs. So does the same server after a restart.

use std::sync::{Arc, OnceLock};

use super::{Client, Code, Error};

const IDLE_SECONDS: &str = "600";

#[derive(Clone, Default)]
pub(super) struct Session {
    /// `None` where a proxy lets no session through.
    id: Option<String>,
    /// What the server calls itself in a header of each reply. It too tells servers apart.
    server: Arc<OnceLock<Vec<u8>>>,
}

impl Session {
    pub fn parameters(&self) -> Vec<(&str, &str)> {
        let Some(id) = &self.id else { return Vec::new() };
        vec![("session_id", id), ("session_check", "1"), ("session_timeout", IDLE_SECONDS)]
    }

    pub fn check(&self, server: &[u8]) -> Result<(), Error> {
        match self.server.get_or_init(|| server.into()) == server {
            true => Ok(()),
            false => Err(Error::other_server()),
        }
    }
}

impl Client {
    /// A client whose requests all reach one server, or fail. It sends one request at a time.
    pub fn on_one_server(&self) -> Result<Self, Error> {
        let id = format!("evm-decode-{:032x}", fastrand::u128(..));
        let session = Session { id: Some(id), ..Session::default() };
        let client = Self { session: Some(session), ..self.clone() };
        let ask = "SELECT toBool(count()) AS value FROM system.settings
            WHERE name = 'cloud_mode' AND system.settings.value = '1'";
        let opened = client.with_setting("session_check", 0).value(ask);
        let (client, is_cloud) = match opened {
            Err(error) if error.code == Some(Code::Other) => {
                let client = client.for_another_thread();
                let is_cloud = client.value(ask)?;
                (client, is_cloud)
            }
            is_cloud => (client, is_cloud?),
        };
        // Cloud spreads all requests, and `select_sequential_consistency` covers every write there.
        Ok(if is_cloud { self.clone() } else { client })
    }

    /// A client that can send while this one does. Only the server's name keeps it on that server.
    pub fn for_another_thread(&self) -> Self {
        let session = self.session.clone().map(|session| Session { id: None, ..session });
        Self { session, ..self.clone() }
    }
}
