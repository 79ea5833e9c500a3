//! `leveret:host/delivery`: the message being handled.

use wasmtime::Result;

use crate::bindings::delivery::Host;
use crate::instance::State;
use crate::{HeaderValue, NumberProperty, TextProperty};

impl State {
    fn text(&self, property: TextProperty) -> Result<Option<String>> {
        Ok(self.invocation()?.text(property).map(str::to_owned))
    }
}

impl Host for State {
    fn attempt(&mut self) -> Result<u32> {
        Ok(self.invocation()?.attempt())
    }

    fn handler(&mut self) -> Result<String> {
        Ok(self.invocation()?.handler().to_owned())
    }

    fn queue(&mut self) -> Result<String> {
        self.text(TextProperty::Queue).map(Option::unwrap_or_default)
    }

    fn exchange(&mut self) -> Result<String> {
        self.text(TextProperty::Exchange).map(Option::unwrap_or_default)
    }

    fn routing_key(&mut self) -> Result<String> {
        self.text(TextProperty::RoutingKey).map(Option::unwrap_or_default)
    }

    fn redelivered(&mut self) -> Result<bool> {
        Ok(self.invocation()?.redelivered())
    }

    fn message_id(&mut self) -> Result<Option<String>> {
        self.text(TextProperty::MessageId)
    }

    fn correlation_id(&mut self) -> Result<Option<String>> {
        self.text(TextProperty::CorrelationId)
    }

    fn reply_to(&mut self) -> Result<Option<String>> {
        self.text(TextProperty::ReplyTo)
    }

    fn content_type(&mut self) -> Result<Option<String>> {
        self.text(TextProperty::ContentType)
    }

    fn content_encoding(&mut self) -> Result<Option<String>> {
        self.text(TextProperty::ContentEncoding)
    }

    fn message_type(&mut self) -> Result<Option<String>> {
        self.text(TextProperty::MessageType)
    }

    fn app_id(&mut self) -> Result<Option<String>> {
        self.text(TextProperty::AppId)
    }

    fn user_id(&mut self) -> Result<Option<String>> {
        self.text(TextProperty::UserId)
    }

    fn priority(&mut self) -> Result<Option<u8>> {
        Ok(self.invocation()?.number(NumberProperty::Priority).and_then(|priority| priority.try_into().ok()))
    }

    fn timestamp(&mut self) -> Result<Option<u64>> {
        Ok(self.invocation()?.number(NumberProperty::Timestamp))
    }

    fn expiration_ms(&mut self) -> Result<Option<u64>> {
        Ok(self.invocation()?.number(NumberProperty::ExpirationMs))
    }

    fn persistent(&mut self) -> Result<bool> {
        Ok(self.invocation()?.persistent())
    }

    fn headers(&mut self) -> Result<Vec<(String, HeaderValue)>> {
        Ok(self.invocation()?.headers())
    }

    fn header(&mut self, name: String) -> Result<Option<HeaderValue>> {
        Ok(self.invocation()?.header(&name))
    }

    fn body(&mut self) -> Result<Vec<u8>> {
        Ok(self.invocation()?.body().to_vec())
    }

    fn context(&mut self, key: String) -> Result<Option<String>> {
        Ok(self.invocation()?.context(&key))
    }
}
