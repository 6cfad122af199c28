//! JSON-RPC over a child's pipes, one message a line.

use agent_client_protocol_schema::v1::Error;
use serde::Serialize;
use serde_json::{Value, json};

/// A message from the agent.
pub(super) enum Incoming {
    Request {
        id: Value,
        method: String,
        params: Value,
    },
    Notification {
        method: String,
        params: Value,
    },
    /// To the request that pmb last sent.
    Response(Result<Value, Value>),
}

/// pmb's end. It has one request open at a time.
#[derive(Debug, Default)]
pub(super) struct Connection {
    last_id: u64,
    unsent: Vec<u8>,
}

impl Connection {
    /// Nothing for a line that is no message, or that answers no open request.
    pub fn read(&self, line: &str) -> Option<Incoming> {
        let Ok(Value::Object(mut message)) = serde_json::from_str(line) else { return None };
        let mut take = |key: &str| message.remove(key).unwrap_or_default();
        let (id, params) = (take("id"), take("params"));
        match (take("method"), take("error")) {
            (Value::String(method), _) if id.is_null() => {
                Some(Incoming::Notification { method, params })
            }
            (Value::String(method), _) => Some(Incoming::Request { id, method, params }),
            (_, Value::Null) if id == self.last_id => Some(Incoming::Response(Ok(take("result")))),
            // An agent that cannot read a request does not know its id.
            (_, error) if error.get("code").is_some() && (id == self.last_id || id.is_null()) => {
                Some(Incoming::Response(Err(error)))
            }
            _ => None,
        }
    }

    pub fn request(&mut self, method: &str, params: impl Serialize) {
        self.last_id += 1;
        let (id, params) = (self.last_id, value(params));
        self.send(json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params}));
    }

    pub fn notify(&mut self, method: &str, params: impl Serialize) {
        self.send(json!({"jsonrpc": "2.0", "method": method, "params": value(params)}));
    }

    pub fn respond(&mut self, id: Value, result: Result<impl Serialize, Error>) {
        self.send(match result {
            Ok(result) => json!({"jsonrpc": "2.0", "id": id, "result": value(result)}),
            Err(error) => json!({"jsonrpc": "2.0", "id": id, "error": value(error)}),
        });
    }

    pub fn take_unsent(&mut self) -> Vec<u8> {
        std::mem::take(&mut self.unsent)
    }

    fn send(&mut self, message: Value) {
        self.unsent.extend(format!("{message}\n").into_bytes());
    }
}

/// Only a path that is not UTF-8 fails, and the agent then refuses the request.
fn value(params: impl Serialize) -> Value {
    serde_json::to_value(params).unwrap_or_default()
}
