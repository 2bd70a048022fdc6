//! What a contract holds: its code, its storage, and what its functions return.

use alloy_primitives::{Address, B256, hex, keccak256};
use serde_json::json;

use super::reply::Bytes;
use super::{Node, Refusal, Remedy};

#[derive(Clone, Copy)]
pub enum Question {
    Code,
    Slot(B256),
    /// The signature of a function without parameters. One that fails returns no bytes.
    Call(&'static str),
}

impl Node<'_> {
    /// Each question is about a contract at the end of a block, or of the latest.
    /// Most nodes can answer only for recent blocks, and some for none.
    pub fn state(
        &self,
        questions: &[(Address, Question, Option<u64>)],
    ) -> Result<Vec<Result<Vec<u8>, Refusal>>, Refusal> {
        let call = |&(address, question, block): &(Address, Question, Option<u64>)| {
            let address = hex::encode_prefixed(address);
            let block = block.map_or("latest".into(), |number| format!("{number:#x}"));
            match question {
                Question::Code => ("eth_getCode", json!([address, block])),
                Question::Slot(slot) => {
                    ("eth_getStorageAt", json!([address, slot.to_string(), block]))
                }
                Question::Call(signature) => {
                    let data = hex::encode_prefixed(&keccak256(signature)[..4]);
                    ("eth_call", json!([{"to": address, "data": data}, block]))
                }
            }
        };
        let answers = self.ask_all(&Vec::from_iter(questions.iter().map(call)))?;
        let read = |answer: Result<_, Refusal>| match answer {
            Ok(Some(Bytes(bytes))) => Ok(bytes),
            Ok(None) => Err(Refusal::new(Remedy::Pruned, "the node answered null")),
            Err(refusal) if refusal.remedy == Remedy::Reverted => Ok(Vec::new()),
            Err(refusal) => Err(refusal),
        };
        Ok(answers.into_iter().map(read).collect())
    }

    /// For each contract and block, whether it had code by then, where the node can say.
    pub fn had_code(&self, asked: &[(Address, u64)]) -> Vec<Option<bool>> {
        let questions = asked.iter().map(|&(address, at)| (address, Question::Code, Some(at)));
        match self.state(&Vec::from_iter(questions)) {
            Ok(codes) => codes.into_iter().map(|code| Some(!code.ok()?.is_empty())).collect(),
            Err(_) => vec![None; asked.len()],
        }
    }
}
