//! Many blobs as one pack. As loose objects they would cost a file each, and be compressed again for the push.

use std::io::{self, Write};

use flate2::{Compress, Compression, FlushCompress, Status};
use git2::{ObjectType, Odb, Oid};
use ring::digest;

/// Streams `count` blobs into the object database, in git's pack format, version 2. Returns their ids.
pub(super) fn write(odb: &Odb<'_>, count: usize, blobs: impl Iterator<Item = String>) -> io::Result<Vec<Oid>> {
    let mut writer = odb.packwriter().map_err(io::Error::other)?;
    let mut checksum = digest::Context::new(&digest::SHA1_FOR_LEGACY_USE_ONLY);
    let (mut ids, mut zlib) = (Vec::with_capacity(count), Compress::new(Compression::fast(), true));
    let mut chunk = [
        *b"PACK",
        2_u32.to_be_bytes(),
        u32::try_from(count).map_err(io::Error::other)?.to_be_bytes(),
    ]
    .concat();
    for blob in blobs {
        ids.push(Oid::hash_object(ObjectType::Blob, blob.as_bytes()).map_err(io::Error::other)?);
        push_header(&mut chunk, blob.len());
        // More than zlib can need for text that does not shrink.
        chunk.reserve(blob.len() * 2 + 128);
        zlib.reset();
        if zlib.compress_vec(blob.as_bytes(), &mut chunk, FlushCompress::Finish)? != Status::StreamEnd {
            return Err(io::Error::other("a file could not be compressed"));
        }
        if chunk.len() > 1 << 18 {
            checksum.update(&chunk);
            writer.write_all(&chunk)?;
            chunk.clear();
        }
    }
    checksum.update(&chunk);
    chunk.extend_from_slice(checksum.finish().as_ref());
    writer.write_all(&chunk)?;
    writer.commit().map_err(io::Error::other)?;
    Ok(ids)
}

/// The type and the size's lowest four bits, then seven bits to a byte. The top bit says that more follow.
fn push_header(out: &mut Vec<u8>, size: usize) {
    const BLOB: u8 = 3 << 4;
    let (mut byte, mut rest) = (BLOB | (size & 0x0f) as u8, size >> 4);
    while rest > 0 {
        out.push(byte | 0x80);
        (byte, rest) = ((rest & 0x7f) as u8, rest >> 7);
    }
    out.push(byte);
}
