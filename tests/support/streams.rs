//! Blocks of arguments as ClickHouse would send them.

use std::sync::Arc;

use arrow_array::builder::{BinaryBuilder, ListBuilder};
use arrow_array::{ArrayRef, BinaryArray, RecordBatch};
use arrow_ipc::CompressionType;
use arrow_ipc::writer::{IpcWriteOptions, StreamWriter};

#[derive(Clone)]
pub struct Log {
    pub topics: Vec<Vec<u8>>,
    pub data: Vec<u8>,
    pub abi: String,
}

pub fn arrow_columns(logs: &[Log]) -> Vec<ArrayRef> {
    let mut topics = ListBuilder::new(BinaryBuilder::new());
    logs.iter().for_each(|log| topics.append_value(log.topics.iter().map(Some)));
    let data = BinaryArray::from_iter_values(logs.iter().map(|log| &log.data));
    let abis = BinaryArray::from_iter_values(logs.iter().map(|log| &log.abi));
    vec![Arc::new(topics.finish()), Arc::new(data), Arc::new(abis)]
}

pub fn arrow_stream(columns: Vec<ArrayRef>, codec: Option<CompressionType>) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(["a", "b", "c"].into_iter().zip(columns)).unwrap();
    let options = IpcWriteOptions::default().try_with_compression(codec).unwrap();
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

pub fn native_block(logs: &[Log]) -> Vec<u8> {
    fn number(out: &mut Vec<u8>, n: usize) {
        out.push(n as u8 & 0x7f | if n > 0x7f { 0x80 } else { 0 });
        if n > 0x7f {
            number(out, n >> 7);
        }
    }
    fn strings<T: AsRef<[u8]>>(out: &mut Vec<u8>, texts: impl IntoIterator<Item = T>) {
        for text in texts {
            number(out, text.as_ref().len());
            out.extend(text.as_ref());
        }
    }
    let mut out = vec![3];
    number(&mut out, logs.len());
    strings(&mut out, ["topics", "Array(String)"]);
    let mut end = 0;
    for log in logs {
        end += log.topics.len() as u64;
        out.extend(end.to_le_bytes());
    }
    strings(&mut out, logs.iter().flat_map(|log| &log.topics));
    strings(&mut out, ["data", "Nullable(String)"]);
    out.extend(logs.iter().map(|log| u8::from(log.data.is_empty())));
    strings(&mut out, logs.iter().map(|log| &log.data));
    strings(&mut out, ["abi_json", "String"]);
    strings(&mut out, logs.iter().map(|log| &log.abi));
    out
}
